// Stages that probe the engine. NVRTC compiles this text too.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// Replaces each sample by the sum of those before it, plus what each of a team's calls makes of the
// record.
struct TeamCalls {
  static constexpr const char* opencl = R"(
    void run(Call* call) {
      if (team_rank() != 0) return;
      uint sum = 0, least = ~0U, most = 0;
      for (uint i = 0; i < call->size; ++i) {
        call->out[i] = sum;
        sum += call->in[i];
        least = min(least, call->in[i]);
        most = max(most, call->in[i]);
      }
      const uint common = sum + 3 * least + 5 * most + 7 * call->in[0] + (least == 0 ? 11 : 13);
      for (uint i = 0; i < call->size; ++i) call->out[i] += common;
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    u32 sum = 0;
    u32 least = ~0U;
    u32 most = 0;
    for (const u32 i : team.share(in.size())) {
      sum += in[i];
      least = lesser(least, in[i]);
      most = greater(most, in[i]);
    }
    u32 common = team.sum(sum) + 3 * team.min(least) + 5 * team.max(most);
    common += 7 * team.broadcast(team.rank() == 0 ? in[0] : 0);
    common += (team.any(least == 0) ? 11 : 0) + (team.all(least > 0) ? 13 : 0);
    u32 before = team.scan(sum).before;
    for (const u32 i : team.share(in.size())) {
      out[i] = before + common;
      before += in[i];
    }
  }
};

// Adds the first samples of all earlier records to each sample.
struct RunningTotal {
  struct State {
    u32 total = 1000;
  };

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      global uint* total = call->state;
      for (uint i = team_rank(); i < call->size; i += team_size()) {
        call->out[i] = call->in[i] + *total;
      }
      team_sync();
      if (team_rank() == 0) *total += call->in[0];
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, State& state) const {
    for (const u32 i : team.indices(in.size())) out[i] = in[i] + state.total;
    team.sync();
    if (team.rank() == 0) state.total += in[0];
  }
};

// For each range, counts up from its second sample, for as many values as its first says.
struct CountUp {
  static constexpr const char* opencl = R"(
    void run(Call* call) {
      resize(call, call->in[0]);
      for (uint i = team_rank(); i < call->out_size; i += team_size()) {
        call->out[i] = call->in[1] + i;
      }
    })";

  Ranges ranges;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(ranges, {"ranges"});
  }

  HEADRACE_FN static u32 max_output_size(u32 /*size*/) { return 200'000; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    out.resize(in[0]);
    for (const u32 i : team.indices(out.size())) out[i] = in[1] + i;
  }
};

// Passes records on, until a record's first sample makes the team's last member spin for ever
// (`loop`) or read a bad address (`stray`).
struct Faulty {
  static constexpr u32 loop = 100;
  static constexpr u32 stray = 200;

  static constexpr const char* opencl = R"(
    void run(Call* call) {
      while (*(volatile global const uint*)call->in == 100) {}
      for (uint i = team_rank(); i < call->size; i += team_size()) call->out[i] = call->in[i];
    })";

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    const u32 fault = team.rank() + 1 == team.size() ? in[0] : 0;
    const volatile u32* first = in.data();
    while (fault == loop && *first == loop) {
    }
    const u32 extra = team.sum(fault == stray ? *reinterpret_cast<volatile u32*>(u64{fault}) : 0);
    for (const u32 i : team.indices(in.size())) out[i] = in[i] + extra;
  }
};

}  // namespace headrace::test
