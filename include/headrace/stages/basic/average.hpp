// The `average` stage: the mean of each N records.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace {

struct Average {
  static constexpr const char* help = "Gives the mean of each N records, sample by sample";

  struct State {
    u32 summed = 0;
    u32 flags = 0;  // of those records
  };

  // Exact for integers, up to the bound on `records`.
  template <class Sample>
  using Sum = typename detail::Choose<is_float<Sample>, double, i64>::Type;

  u32 records = 16;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(records, {"records", "How many go into each result", "records", "", 1, 1U << 31});
  }

  HEADRACE_FN static Range reads(Part part) { return part.items; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out,
                       Kept<Sum<Sample>> sums, State& state, Part /*part*/, StreamEnd end) const {
    const u32 count = state.summed + (end ? 0 : 1);
    const u32 flags = state.flags | in.flags();
    const bool complete = count >= (end ? 1 : records);
    team.sync();
    if (team.rank() == 0) state = complete ? State{} : State{count, flags};

    vectorised([team, in, sums] {
      for (const u32 i : team.indices(in.size())) sums[i] += in[i];
    });
    if (!complete) return out.skip();
    out.flag(flags);
    for (const u32 i : team.indices(out.size())) {
      out[i] = detail::Real<Sample>(double(sums[i]) / count);
      sums[i] = 0;
    }
  }
};

}  // namespace headrace
