// A maximum's prominence and width, and the conditions on them.
#pragma once

#include <headrace/stages/peaks/peak.hpp>
#include <headrace/stages/peaks/pyramid.hpp>

namespace headrace::detail::peaks {

// A maximum's measures. Positions count from the range's start, plus the conditions' `origin`.
struct alignas(16) PeakShape {
  double prominence;
  double left;
  double right;
  u32 flags;
  bool admitted;
};

struct ShapeConditions {
  Limits prominence;
  Limits width;
  u32 reach;  // how far from the maximum a base may lie
  double rel_height;
  u32 origin;  // it is added before a position is rounded, so that a stream's cuts do not show
};

// Where the signal crosses `level`, between sample `outer` and its higher neighbour `inner`.
template <class Sample>
HEADRACE_FN double crossing(const Signal<Sample>& signal, u32 outer, u32 inner, double level,
                            u32 origin) {
  const double value = signal[outer];
  const double rise = signal[inner] - value;
  const double fraction = is_float<Sample> ? (level - value) / rise : quotient(level - value, rise);
  return (origin + outer) + (value < level ? (inner > outer ? fraction : -fraction) : 0);
}

// Measures the maximum at `index`. All members of the warp get the same answer. The barriers only
// tell the compiler that they are in step, which spares each vote a branch.
template <class WarpTeam, class Sample>
HEADRACE_FN PeakShape measure(WarpTeam warp, const Pyramid<Sample>& pyramid, u32 index,
                              const ShapeConditions& conditions) {
  using Key = typename Keys<Sample>::Key;
  const Keys<Sample>& keys = pyramid.keys();
  const Signal<Sample>& signal = keys.signal();
  warp.sync();
  const Key top_key = keys[index];
  const u32 first = index - lesser(index, conditions.reach);
  const u32 limit = index + 1 + lesser(signal.size() - 1 - index, conditions.reach);
  const auto is_higher = [top_key](Extent<Key> extent) { return !(extent.high <= top_key); };
  auto before = pyramid.template begin_long<Toward::start>(warp, index, first, is_higher);
  auto after = pyramid.template begin_long<Toward::end>(warp, index + 1, limit, is_higher);
  pyramid.template finish<Toward::start>(warp, before, first, is_higher);
  pyramid.template finish<Toward::end>(warp, after, limit, is_higher);
  warp.sync();
  const Key left_base_key = lesser(top_key, warp.min(before.lowest));
  const Key right_base_key = lesser(top_key, warp.min(after.lowest));
  const double top = keys.value_of(top_key);
  const double left_base = keys.value_of(left_base_key);
  const double right_base = keys.value_of(right_base_key);

  PeakShape shape{top - keys.value_of(greater(left_base_key, right_base_key)), 0, 0, 0, false};
  if (!conditions.prominence.admits(shape.prominence)) return shape;
  const double level = top - shape.prominence * conditions.rel_height;
  warp.sync();
  // A flank ends at the level, or else at its base.
  const auto down_to = [&keys, level](Key base_key) {
    return [=](Extent<Key> extent) {
      return !all_of(level < keys.value_of(extent.low), !(extent.low <= base_key));
    };
  };
  auto left = pyramid.template begin_short<Toward::start>(warp, index + 1, before.boundary,
                                                          down_to(left_base_key));
  auto right = pyramid.template begin_short<Toward::end>(warp, index, after.boundary,
                                                         down_to(right_base_key));
  pyramid.template finish<Toward::start>(warp, left, before.boundary, down_to(left_base_key));
  pyramid.template finish<Toward::end>(warp, right, after.boundary, down_to(right_base_key));
  shape.left = crossing(signal, left.boundary - 1, left.boundary, level, conditions.origin);
  shape.right = crossing(signal, right.boundary, right.boundary - 1, level, conditions.origin);
  shape.admitted = conditions.width.admits(shape.right - shape.left);

  // The level that the deeper flank alone would set. A flank that is still above it at the range's
  // end has been cut off.
  const double full_level = top - (top - lesser(left_base, right_base)) * conditions.rel_height;
  if (all_of(before.boundary == 0, left_base > full_level)) shape.flags |= PeakFlag::width_cut;
  if (all_of(after.boundary == signal.size(), right_base > full_level))
    shape.flags |= PeakFlag::width_cut;
  if (is_float<Sample> && ((before.boundary != first && is_nan(signal[before.boundary - 1])) ||
                           (after.boundary != limit && is_nan(signal[after.boundary])))) {
    shape.flags |= PeakFlag::near_nan;
  }
  return shape;
}

}  // namespace headrace::detail::peaks
