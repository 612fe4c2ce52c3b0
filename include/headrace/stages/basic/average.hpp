// The `average` stage: the mean of each N records.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/computed.hpp>

namespace headrace {

struct Average {
  static constexpr const char* help = "Gives the mean of each N records, sample by sample";

  struct State {
    u32 summed = 0;
    u32 flags = 0;  // of those records
  };

  // Exact for integers, up to the bound on `records`.
  template <class Sample>
  using Sum = typename detail::Choose<is_integer<Sample>, i64, detail::Widened<Sample>>::Type;

  u32 records = 16;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(records, {"records", "How many go into each result", "records", "", 1, 1U << 31});
  }

  HEADRACE_FN static Range reads(Part part) { return part.items; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Kept<Sum<Sample>> sums, State& state, Part /*part*/, StreamEnd end) const {
    const u32 count = state.summed + (end ? 0 : 1);
    const u32 flags = state.flags | in.flags();
    const bool complete = count >= (end ? 1 : records);
    team.sync();
    if (team.rank() == 0) state = complete ? State{} : State{count, flags};

    const auto sum_at = [in, sums](u32 i) { return sums[i] + Sum<Sample>(in[i]); };
    vectorised([team, in, sums, sum_at] {
      detail::each_loaded<8>(team, in.size(), sum_at, [sums](u32 i, auto sum) { sums[i] = sum; });
    });
    if (!complete) return out.skip();
    out.flag(flags);
    vectorised([team, sums, count, means = out.data(), size = out.size()] {
      detail::each_loaded<8>(
          team, size, [sums](u32 i) { return sums[i]; },
          [=](u32 i, auto sum) {
            means[i] = detail::Computed<Sample>(detail::Widened<Sample>(sum) / double(count));
            sums[i] = 0;
          });
    });
  }
};

}  // namespace headrace
