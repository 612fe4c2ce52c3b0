// What the generated code of a network is written with.
#pragma once

#include <headrace/detail/platform/math.hpp>
#include <headrace/detail/stage/sample_checks.hpp>
#include <headrace/stage.hpp>
#include <headrace/stages/model/operations.hpp>

namespace headrace::network {

// The members of a network's stage, on both processors.
struct Parameters {
  Array<u32> on_chip;   // an equal share for each block
  Array<u32> streamed;  // the weights that stay in main memory
  Button reset;

  // A network looks for doubtful samples while its first results are on their way.
  static constexpr u32 own_flags = RecordFlag::has_nan | RecordFlag::saturated;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(on_chip, {.name = "on_chip", .along = Along::blocks});
    declare(streamed, {.name = "streamed"});
    declare(reset, {.name = "reset"});
  }

  // `kept` holds the state, and then the presses of `reset` that it has seen.
  template <class Team, class Real>
  HEADRACE_FN void clear_on_reset(Team team, Kept<Real> kept) const {
    const auto presses = Real(reset.presses % 65536);
    const u32 last = kept.size() - 1;
    if (kept[last] == presses) [[likely]]
      return;
    team.sync();
    for (const u32 i : team.indices(kept.size())) kept[i] = i == last ? presses : 0;
    team.sync();
  }
};

// The last threads look, since the first step keeps the first ones busy.
template <class Team, class T>
HEADRACE_FN u32 doubts_in(Team team, In<T> in) {
  u32 doubts = 0;
  HEADRACE_ROLLED
  for (u32 i = team.size() - 1 - team.rank(); i < in.size(); i += team.size())
    doubts |= detail::doubts_about(in[i], in.full_scale());
  return in.full_scale() != 0 ? doubts : 0;
}

// The record's flags, with those that its samples earn. It is a barrier.
template <class Team, class... T>
HEADRACE_FN u32 checked_flags(Team team, In<T>... in) {
  const u32 own = (doubts_in(team, in) | ...);
  return (in.flags() | ...) | (team.any(own != 0) ? team.reduce(own, BitOr{}) : 0);
}

// The input, with a length that the compiler knows.
template <class T>
HEADRACE_FN In<T> sized(In<T> in, u32 size) {
  return {in.data(), size, 0, 0, nullptr, in.flags(), in.full_scale()};
}

template <bool IsOnChip, class T>
HEADRACE_FN T* placed(T* pointer) {
  if constexpr (IsOnChip && detail::gpu_code) return detail::gpu::known_shared(pointer);
  return pointer;
}

template <class... Numbers>
HEADRACE_FN void settle(Numbers&... numbers) {
  (detail::gpu::settle(numbers), ...);
}

// A doubtful record would spoil every later result, so it leaves the state as it is.
HEADRACE_FN bool moves_state(u32 flags) {
  return (flags & (RecordFlag::has_nan | RecordFlag::incomplete)) == 0;
}

// A result in its output's type. One that is past an integer's range gets the nearest value.
template <class T, class Real>
HEADRACE_FN T converted(Real value) {
  if constexpr (is_integer<T>) {
    constexpr bool is_signed = T(-1) < T(0);
    constexpr u64 most = ~u64{0} >> (64 - 8 * sizeof(T) + u32{is_signed});
    constexpr T least = is_signed ? T(~most) : T(0);
    return value >= Real(most)   ? T(most)
           : value > Real(least) ? T(value)
           : value < 0           ? least
                                 : T(0);
  } else {
    return T(value);
  }
}

// Neighbouring values, which one instruction loads.
template <class T, u32 Count>
struct alignas(Count * sizeof(T)) Vector {
  T values[Count];
};

template <u32 Count, class T>
HEADRACE_FN Vector<T, Count> vector_at(const T* first) {
  return *reinterpret_cast<const Vector<T, Count>*>(first);
}

template <class T, class Real>
HEADRACE_FN Real look_up(const T* values, Real index, u32 reach) {
  return index >= 0 ? Real(values[u32(lesser(index, Real(reach)))]) : 0;
}

// Combines the totals of `Lanes` neighbouring threads. While there are several, each exchange
// leaves a thread half of them: the upper half if its bit of the rank is set, from the highest.
template <u32 Lanes, u32 Count, class Warp, class Real, class Combine>
HEADRACE_FN void combine_lanes(Warp warp, Real* totals, Combine combine) {
  if constexpr (Lanes > 1) {
    constexpr u32 apart = Lanes / 2;
    constexpr u32 left = Count % 2 == 0 ? Count / 2 : Count;
    const bool keeps_upper = left != Count && (warp.rank() & apart) != 0;
    HEADRACE_UNROLL
    for (u32 i = 0; i < left; ++i) {
      const Real lower = totals[i];
      const Real upper = totals[i + Count - left];
      totals[i] = combine(keeps_upper ? upper : lower,
                          warp.shuffle(keeps_upper ? lower : upper, warp.rank() ^ apart));
    }
    combine_lanes<apart, left>(warp, totals, combine);
  }
}

}  // namespace headrace::network
