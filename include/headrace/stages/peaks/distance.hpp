// The `distance` condition: visit the maxima from the highest down, the earlier of equals first,
// and let each that is still there remove those nearer than `distance`.
//
// Done in that order it is serial. This gets the same set in four parallel steps:
//
// 1. Call a maximum unbeaten if none higher follows within the distance.
// 2. The first unbeaten maximum stays, and so does the first one that is the distance or more after
//    one that stays. Call these anchors. Each is the best of its gap, which runs from the end of
//    the previous anchor's reach up to itself, since a better one there would be unbeaten too.
// 3. Call a maximum a leader if it is better than all before it in its gap. Leaders lie less than
//    the distance apart, because none but the anchor is unbeaten.
// 4. The best maximum that an anchor leaves in its gap is the last leader out of its reach, and so
//    on backward. These and the anchors are all that stay.
#pragma once

#include <headrace/stages/peaks/maxima.hpp>

namespace headrace::detail::peaks {

// Binary search: the first of `first..limit-1` for which `holds` is true, or `limit`. It must be
// true for all after that.
template <class Holds>
HEADRACE_FN u32 first_where(u32 first, u32 limit, Holds holds) {
  while (first < limit) {
    const u32 middle = first + (limit - first) / 2;
    if (holds(middle)) {
      limit = middle;
    } else {
      first = middle + 1;
    }
  }
  return first;
}

// Where a signal goes on, later maxima change nothing up to an anchor whose whole reach is known.
struct LastAnchor {
  u32 limit;      // only one before this sample counts
  u32 index = 0;  // 0 if there is none

  HEADRACE_FN void find(List anchors) {
    const u32 count = first_where(0, anchors.size, [&](u32 a) { return anchors[a] >= limit; });
    if (count != 0) index = anchors[count - 1];
  }
};

// Applies the condition, in the four steps above.
template <class Team>
class Thinning {
 public:
  HEADRACE_FN static u64 scratch_bytes(u32 maxima) {
    return Scratch::bytes<u8>(maxima) + Scratch::bytes<u32>(square_tile(maxima)) +
           4 * Scratch::bytes<u32>(maxima) + Scratch::bytes<double>(maxima) +
           Pyramid<double>::scratch_bytes(maxima);
  }

  HEADRACE_FN Thinning(Team team, List maxima, u32 distance, Scratch& scratch)
      : team_(team),
        maxima_(maxima),
        distance_(distance),
        chosen_(scratch.take<u8>(maxima.size)),
        entries_(scratch.take<u32>(square_tile(maxima.size))),
        next_(scratch.take<u32>(maxima.size)),
        exits_(scratch.take<u32>(maxima.size)),
        picked_(scratch.take<u32>(maxima.size)),
        spaced_(scratch.take<u32>(maxima.size)) {}

  // The sample indices of the maxima that stay.
  template <class Sample>
  HEADRACE_FN List apply(Signal<Sample> signal, Scratch& scratch,
                         LastAnchor* last = nullptr) const {
    if constexpr (!gpu_code) {
      if (team_.size() == 1) return apply_in_one_pass(signal, last);
    }
    const u32 count = maxima_.size;
    double* heights = scratch.take<double>(count);
    HEADRACE_ROLLED
    for (const u32 m : team_.indices(count)) heights[m] = signal[maxima_[m]];
    team_.sync();
    const Pyramid<double> pyramid(team_, Keys<double>({heights, count, false, 0}), scratch,
                                  [](u32, Extent<double>) {});

    // Two turns of a loop, so that the compiler makes one copy of `space_out`.
    List kept{nullptr, 0};
    HEADRACE_ROLLED
    for (u32 turn = 0; turn < 2; ++turn) {
      HEADRACE_ROLLED
      for (const u32 m : team_.indices(count))
        chosen_[m] =
            turn == 0 ? is_unbeaten(pyramid, heights[m], m) : leads(pyramid, heights[m], m, kept);
      kept = space_out(gather_chosen(maxima_, picked_), turn == 0 ? Toward::end : Toward::start);
      if (turn == 0 && last != nullptr) last->find(kept);
    }
    return kept;
  }

 private:
  // One thread meets the leaders of each gap in order, and the last of them is its anchor.
  template <class Sample>
  HEADRACE_FN List apply_in_one_pass(Signal<Sample> signal, LastAnchor* last) const {
    u32 kept = 0;
    for (u32 m = 0; m < maxima_.size;) {
      u32 anchor = picked_[0] = maxima_[m];
      double top = signal[anchor];
      u32 leaders = 1;
      for (++m; m < maxima_.size && maxima_[m] - anchor < distance_; ++m) {
        const double height = signal[picked_[leaders] = maxima_[m]];
        leaders += u32{height > top};
        anchor = height > top ? maxima_[m] : anchor;
        top = greater(top, height);
      }
      if (last != nullptr && anchor < last->limit) last->index = anchor;
      u32 first = leaders - 1;
      for (u32 leader = first; leader-- > 0;) {
        if (picked_[first] - picked_[leader] >= distance_) picked_[--first] = picked_[leader];
      }
      for (; first < leaders; ++first) spaced_[kept++] = picked_[first];
    }
    return {spaced_, kept};
  }

  HEADRACE_FN bool is_unbeaten(const Pyramid<double>& pyramid, double height, u32 m) const {
    const u32 limit = first_out_of_reach(maxima_, m, Toward::end);
    const auto higher = [height](Extent<double> extent) { return extent.high > height; };
    return pyramid.seek<Toward::end>(Solo{}, m + 1, limit, higher).boundary == limit;
  }

  HEADRACE_FN bool leads(const Pyramid<double>& pyramid, double height, u32 m, List anchors) const {
    const u32 before =
        first_where(0, anchors.size, [&](u32 a) { return anchors[a] >= maxima_[m]; });
    const u32 reach = before == 0 ? 0 : anchors[before - 1] + distance_;
    const u32 gap = first_where(0, m + 1, [&](u32 k) { return maxima_[k] >= reach; });
    const auto as_high = [height](Extent<double> extent) { return extent.high >= height; };
    return gap <= m && pyramid.seek<Toward::start>(Solo{}, m, gap, as_high).boundary == gap;
  }

  // A list's items are counted in the direction of the walk.
  HEADRACE_FN static u32 place(List list, u32 step, Toward toward) {
    return toward == Toward::end ? step : list.size - 1 - step;
  }

  HEADRACE_FN u32 first_out_of_reach(List list, u32 step, Toward toward) const {
    const u32 from = list[place(list, step, toward)];
    return first_where(step + 1, lesser(list.size, step + 1 + distance_ / 2), [&](u32 other) {
      const u32 to = list[place(list, other, toward)];
      return (toward == Toward::end ? to - from : from - to) >= distance_;
    });
  }

  HEADRACE_FN List gather_chosen(List from, u32* to) const {
    team_.sync();
    u32 mine = 0;
    HEADRACE_ROLLED
    for (const u32 i : team_.share(from.size)) mine += chosen_[i];
    auto [at, total] = team_.scan(mine);
    HEADRACE_ROLLED
    for (const u32 i : team_.share(from.size)) {
      if (chosen_[i] != 0) to[at++] = from[i];
    }
    team_.sync();
    return {to, total};
  }

  // Keeps the first item, and each first one out of reach of the last kept. Every tile works out
  // where the chain would leave it from each item, so one thread can follow it a tile at a time.
  HEADRACE_FN List space_out(List list, Toward toward) const {
    const u32 tile = square_tile(list.size);
    const u32 tiles = divide_up(list.size, tile);
    HEADRACE_ROLLED
    for (const u32 step : team_.indices(list.size)) {
      next_[step] = first_out_of_reach(list, step, toward);
      chosen_[step] = 0;
    }
    team_.sync();
    HEADRACE_ROLLED
    for (const u32 t : team_.indices(tiles)) {
      const u32 limit = lesser(list.size, (t + 1) * tile);
      HEADRACE_ROLLED
      for (u32 step = limit; step-- > t * tile;) {
        exits_[step] = next_[step] < limit ? exits_[next_[step]] : next_[step];
      }
      entries_[t] = limit;
    }
    team_.sync();
    if (team_.rank() == 0) {
      HEADRACE_ROLLED
      for (u32 step = 0; step < list.size; step = exits_[step]) entries_[step / tile] = step;
    }
    team_.sync();
    HEADRACE_ROLLED
    for (const u32 t : team_.indices(tiles)) {
      const u32 limit = lesser(list.size, (t + 1) * tile);
      HEADRACE_ROLLED
      for (u32 step = entries_[t]; step < limit; step = next_[step]) {
        chosen_[place(list, step, toward)] = 1;
      }
    }
    return gather_chosen(list, spaced_);
  }

  Team team_;
  List maxima_;
  u32 distance_;
  u8* chosen_;
  u32* entries_;
  u32* next_;
  u32* exits_;
  u32* picked_;
  u32* spaced_;
};

}  // namespace headrace::detail::peaks
