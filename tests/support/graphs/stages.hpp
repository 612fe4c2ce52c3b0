// Stages to build graphs from. Their arithmetic wraps around, so results are exact on any team.
// NVRTC compiles this text too, and reference.py has the same stages in NumPy.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

struct Affine {
  u32 gain = 1;
  u32 offset = 0;

  void parameters(auto& declare) { declare(gain, {"gain"}), declare(offset, {"offset"}); }
  HEADRACE_FN u32 map(u32 x) const { return gain * x + offset; }
};

struct Ripple {
  HEADRACE_FN static u32 map(u32 x, u32 index) { return x ^ (index * 40503); }
};

// Adds a table to the record, over and over if it is shorter.
struct Lookup {
  Array<u32> table;

  void parameters(auto& declare) { declare(table, {"table"}); }
  HEADRACE_FN u32 map(u32 x, u32 index) const { return x + table[index % table.size()]; }
};

// Fails at a sample of 13.
struct Guard {
  HEADRACE_FN static u32 map(u32 x, Context context) {
    if (x == 13) context.fail("met {}", x);
    return x;
  }
};

// Replaces each sample by the sum up to it.
struct Prefix {
  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    u32 mine = 0;
    for (const u32 i : team.share(in.size())) mine += in[i];
    u32 sum = team.scan(mine).before;
    for (const u32 i : team.share(in.size())) out[i] = sum += in[i];
  }
};

struct Mix {
  static constexpr const char* inputs = "left|right";

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> left, In<u32> right, Out<u32> out) const {
    for (const u32 i : team.indices(left.size())) out[i] = left[i] + 3 * right[i];
  }
};

// One record after the other, whatever their lengths, up to `most` values.
struct Append {
  static constexpr const char* inputs = "left|right";
  u32 most = 4000;

  void parameters(auto& declare) { declare(most, {.name = "most", .fixed = true}); }
  static const char* check(u32 /*left*/, u32 /*right*/) { return nullptr; }
  HEADRACE_FN u32 max_output_size(u32 /*size*/) const { return most; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> left, In<u32> right, Out<u32> out) const {
    out.resize(left.size() + right.size());
    for (const u32 i : team.indices(out.size())) {
      out[i] = i < left.size() ? left[i] : right[i - left.size()];
    }
  }
};

struct Split {
  static constexpr const char* outputs = "even|odd";
  static constexpr u32 min_samples = 2;

  HEADRACE_FN static u32 output_size(u32 size, u32 port) { return (size + 1 - port) / 2; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> even, Out<u32> odd) const {
    for (const u32 i : team.indices(in.size())) (i % 2 == 0 ? even : odd)[i / 2] = in[i];
  }
};

// Sends a record to the one output that its first sample names.
struct Route {
  u32 ways = 3;

  void parameters(auto& declare) { declare(ways, {.name = "ways", .fixed = true}); }
  HEADRACE_FN u32 output_count() const { return ways; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Outs<u32> outs) const {
    const u32 way = in.size() == 0 ? 0 : in[0] % ways;
    for (const u32 i : team.indices(in.size())) outs[way][i] = in[i];
    for (u32 other = 0; other < ways; ++other) {
      if (other != way) outs[other].skip();
    }
  }
};

// Filters out the records whose first sample is a multiple of `unless`.
struct Keep {
  u32 unless = 3;

  void parameters(auto& declare) { declare(unless, {.name = "unless", .min = 1}); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    if (in.size() > 0 && in[0] % unless == 0) return out.skip();
    for (const u32 i : team.indices(in.size())) out[i] = in[i];
  }
};

// The samples that are multiples of `of`, up to `most` of them.
struct Select {
  u32 of = 2;
  u32 most = ~0U;

  void parameters(auto& declare) { declare(of, {.name = "of", .min = 1}), declare(most, {"most"}); }
  HEADRACE_FN u32 max_output_size(u32 size) const { return lesser(size, most); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    u32 mine = 0;
    for (const u32 i : team.share(in.size())) mine += u32{in[i] % of == 0};
    auto [at, total] = team.scan(mine);
    out.resize(total);
    for (const u32 i : team.share(in.size())) {
      if (in[i] % of == 0 && at < out.size()) out[at++] = in[i];
    }
  }
};

// Makes `length` values of any record: its checksum, plus multiples of its count.
struct Digest {
  u32 length = 2;

  void parameters(auto& declare) { declare(length, {"length"}); }
  HEADRACE_FN u32 output_size(u32 /*size*/) const { return length; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    u32 mine = 0;
    for (const u32 i : team.indices(in.size())) mine += in[i] * (2 * i + 1);
    const u32 checksum = team.sum(mine);
    for (const u32 i : team.indices(length)) out[i] = checksum + i * in.size();
  }
};

// The sum of all records so far, plus their number.
struct Total {
  struct State {
    u32 records = 0;
  };

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, State& state, Kept<u32> sums) const {
    const u32 records = state.records + 1;
    team.sync();
    if (team.rank() == 0) state.records = records;
    for (const u32 i : team.indices(in.size())) out[i] = (sums[i] += in[i]) + records;
  }
};

// The sum of each `taps` neighbouring samples.
struct Boxcar {
  u32 taps = 3;

  void parameters(auto& declare) { declare(taps, {.name = "taps", .min = 1, .fixed = true}); }
  const char* check(u32 size) const { return size < taps ? "has too many `taps`" : nullptr; }
  HEADRACE_FN u32 output_size(u32 size) const { return size - taps + 1; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    for (const u32 i : team.indices(out.size())) {
      u32 sum = 0;
      for (u32 tap = 0; tap < taps; ++tap) sum += in[i + tap];
      out[i] = sum;
    }
  }
};

// The samples of each range, plus the record's first and the range's number. A range that starts
// with a multiple of `unless` is filtered out.
struct Cut {
  Ranges ranges;
  u32 unless = 0;

  void parameters(auto& declare) { declare(ranges, {"ranges"}), declare(unless, {"unless"}); }
  static u32 lead_samples() { return 1; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    if (unless != 0 && in[0] % unless == 0) return out.skip();
    for (const u32 i : team.indices(in.size())) out[i] = in[i] + in.lead()[0] + in.range();
  }
};

// Has no output, and logs as many lines as the first sample says.
struct Say {
  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Context context) const {
    for (u32 line = 0; team.rank() == 0 && line < in[0]; ++line) {
      context.log("line {} of {}, tag {}", line, in[0], context.tag());
    }
  }
};

}  // namespace headrace::test
