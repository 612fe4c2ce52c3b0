// For the stages that find saturated samples and NaN themselves, while they read them anyway.
#pragma once

#include <headrace/detail/stage/sample_checks.hpp>
#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

// The `own_flags` of such a stage.
inline constexpr u32 sample_flags = RecordFlag::has_nan | RecordFlag::saturated;

// The full scale to judge samples by. Those that a stage has computed still end with their type.
template <class Sample>
HEADRACE_FN u32 scale_of(In<Sample> in) {
  return in.full_scale() != 0 ? in.full_scale() : whole_scale;
}

// The value from which a sample is saturated, unless the user sets a lower one.
template <class Sample>
HEADRACE_FN double saturation_of(In<Sample> in) {
  if constexpr (is_float<Sample>) {
    return infinity;
  } else {
    return lesser<u32>(scale_of(in), top_of<Sample>());
  }
}

// The flags of all members. Nearly all records have none, and then it costs what `any` does.
template <class Team>
HEADRACE_FN u32 merged_flags(Team team, u32 own) {
  if (team.any(own != 0)) [[unlikely]]
    return team.reduce(own, BitOr{});
  return 0;
}

// The same with no barrier of its own. The stage must pass one between making this and `add`, and
// a barrier or a scan between `add` and `merged`.
class TeamFlags {
 public:
  static constexpr u64 scratch_bytes = Scratch::bytes<u32>(1);

  template <class Team>
  HEADRACE_FN TeamFlags(Team team, Scratch& scratch) : word_(scratch.take<u32>(1)) {
    if (team.rank() == 0) *word_ = 0;
  }

  // A warp's own scan orders no memory, hence its `sync`.
  template <class Team>
  HEADRACE_FN void add(Team team, u32 own) const {
    if (own != 0) [[unlikely]]
      atomic_or(*word_, own);
    team.warp().sync();
  }

  HEADRACE_FN u32 merged() const { return *word_; }

 private:
  u32* word_;
};

}  // namespace headrace::detail
