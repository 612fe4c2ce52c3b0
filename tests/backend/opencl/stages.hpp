// Stages with OpenCL bodies, which between them use all that a body may.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// Outputs its parameters, and the description that it gets of its input.
struct EchoParameters {
  enum class Way : u8 { up, down };

  bool on = false;
  i16 small = -3;
  double large = 0.1;
  Way way = Way::up;
  Limits limits;
  Baseline baseline;
  Gate gate;
  Button press;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(on, {"on"});
    declare(small, {"small"});
    declare(large, {"2 large; */ \" x"});
    declare(way, {"way", "", "", "up|down"});
    declare(limits, {"limits"});
    declare(baseline, {"baseline"});
    declare(gate, {"gate"});
    declare(press, {"press"});
  }

  HEADRACE_FN static u32 output_size(u32 /*size*/) { return 13; }

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      const Parameters p = call->parameters;
      const double all[] = {p.on, p.small, p._2_large_______x, p.way, admits(p.limits, call->in[0]),
                            p.baseline.level, p.baseline.first, p.gate.set, p.gate.before,
                            p.gate.after, p.press, call->rows, call->columns};
      for (uint i = team_rank(); i < call->out_size; i += team_size()) call->out[i] = all[i];
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<double> out, Shape shape) const {
    u32 at = 0;
    const auto recite = [&](auto... values) { ((out[at++] = double(values)), ...); };
    if (team.rank() != 0) return;
    recite(on, small, large, way, limits.admits(in[0]), baseline.level, baseline.first, gate.set,
           gate.before, gate.after, press.presses, shape.rows, shape.columns);
  }
};

// Multiplies each sample by the last weight and the number of weights, and adds the first offset.
struct Weigh {
  Array<float> weights;
  Array<i16> offsets;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(weights, {"weights"});
    declare(offsets, {"offsets"});
  }

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      const uint count = call->parameters.weights.size;
      const float gain = call->parameters.weights.values[count - 1] * count;
      for (uint i = team_rank(); i < call->size; i += team_size()) {
        call->out[i] = gain * call->in[i] + call->parameters.offsets.values[0];
      }
    })";

  HEADRACE_FN float map(float x) const {
    return weights[weights.size() - 1] * float(weights.size()) * x + float(offsets[0]);
  }
};

// Gives each sample's sum over all records so far, plus the record's own sum.
struct RunningSums {
  static constexpr const char* opencl = R"(
    void run(Call* call) {
      global float* sums = call->kept;
      float part = 0;
      for (uint i = team_rank(); i < call->size; i += team_size()) part += call->in[i];
      const float sum = team_sum(call, part);
      for (uint i = team_rank(); i < call->kept_size; i += team_size()) {
        call->out[i] = (sums[i] += call->in[i]) + sum;
      }
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<float> out, Kept<float> sums) const {
    float part = 0;
    for (const u32 i : team.indices(in.size())) part += in[i];
    const float sum = team.sum(part);
    for (const u32 i : team.indices(in.size())) out[i] = (sums[i] += in[i]) + sum;
  }
};

// Its columns are out of order, and have gaps before and after.
struct Hit {
  u8 range;
  u32 index;
  float value;
  u32 unlisted;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(value, "value (V)");
    declare(range, "range");
    declare(index, "index");
  }
};

// Gives the first sample of each range, less the record's first. It skips a negative one, and flags
// a zero.
struct FirstOfRange {
  Ranges ranges;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(ranges, {"ranges"});
  }

  HEADRACE_FN static u32 lead_samples() { return 1; }
  HEADRACE_FN static u32 output_size(u32 /*size*/) { return 1; }

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      if (call->in[0] < 0) skip(call);
      if (team_any(call, team_rank() == 0 && call->in[0] == 0)) flag(call, 1 << 8);
      if (team_rank() != 0) return;
      call->out[0].range = call->range;
      call->out[0].index = call->offset;
      call->out[0].value__V_ = call->in[0] - call->lead[0];
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<Hit> out) const {
    if (in[0] < 0) out.skip();
    if (in[0] == 0) out.flag(1 << 8);
    if (team.rank() == 0) out[0] = {u8(in.range()), in.offset(), in[0] - in.lead()[0], 0};
  }
};

struct Keywords {
  float local;
  float nan;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(local, "local");
    declare(nan, "NAN");
  }
};

// Its names are OpenCL's keywords, types, functions and macros, or alike but for punctuation.
struct Reserved {
  float values[13] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13};
  Limits limits;
  Gate gate;

  template <class Declare>
  void parameters(Declare& declare) {
    const char* names[] = {"constant",    "float",    "half", "image2d_t", "uint4", "min", "M_PI",
                           "cl_khr_fp64", "__kernel", "F",    "size",      "a b",   "a_b"};
    for (u32 i = 0; i < 13; ++i) declare(values[i], {names[i]});
    declare(limits, {"limits"});
    declare(gate, {"private"});
  }

  static constexpr const char* opencl = R"(
    typedef struct { float F; } Own;
    // A sentence ends before a keyword.
    constant float one = 1.F;
    void run(Call* call) {
      const Parameters* p = &call->parameters;
      const Own own = {.F = one};
      if (team_rank() != 0) return;
      call->out[0].local = call->parameters.constant + p->float + p-> half + p->image2d_t +
                           p->uint4 + min(p->min, 9.F) + p->M_PI + p->cl_khr_fp64 + p->__kernel +
                           p->F * own.F + p->size * call->size + p->a_b + p->a_b_;
      call->out[0].NAN = p->private.after + (p->limits.min < 0);
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> /*in*/, Out<Keywords> out) const {
    float sum = 0;
    for (const float value : values) sum += value;
    if (team.rank() == 0) out[0] = {sum, float(gate.after + (limits.min < 0 ? 1 : 0))};
  }
};

// Gives its ranges as they are.
struct CopyRanges {
  Ranges ranges;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(ranges, {"ranges"});
  }

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      for (uint i = team_rank(); i < call->size; i += team_size()) call->out[i] = call->in[i];
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<float> out) const {
    for (const u32 i : team.indices(in.size())) out[i] = in[i];
  }
};

// Takes as many bytes as its first sample says, and resizes as often as its second.
struct Greedy {
  HEADRACE_FN static u64 scratch_bytes(u32 /*size*/) { return 64; }
  HEADRACE_FN static u32 max_output_size(u32 /*size*/) { return 4; }

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      take(call, call->in[0]);
      for (uint i = 0; i < call->in[1]; ++i) resize(call, 0);
    })";

  template <class Team>
  HEADRACE_FN void run(Team /*team*/, In<float> /*in*/, Out<float> /*out*/,
                       Scratch& /*room*/) const {}
};

struct BadBody {
  static constexpr const char* opencl = "void run(Call* call) {\n  no_such_name = 1;\n}";

  HEADRACE_FN static float map(float x) { return x; }
};

struct Pair {
  static constexpr const char* opencl = "void run(Call* call) {}";

  template <class Team>
  HEADRACE_FN void run(Team /*team*/, In<float> /*in*/, Out<float> /*a*/, Out<float> /*b*/) const {}
};

}  // namespace headrace::test
