// A min/max pyramid over a signal, so that a search over any stretch takes a time logarithmic in
// its length. Level 0 is the signal; an entry of a higher level covers 32 below it. The 32 samples
// under an entry of level 1 are a chunk.
#pragma once

#include <headrace/stages/peaks/keys.hpp>

namespace headrace::detail::peaks {

inline constexpr u32 fan_bits = 5;
inline constexpr u32 fan_out = 1U << fan_bits;

enum class Toward : u8 { start, end };

// Where the levels of a pyramid over `size` samples lie in one array.
class Levels {
 public:
  HEADRACE_FN explicit Levels(u32 size)
      : size_(size), top_(greater(1U, highest_bit(size / 2 | 1) / fan_bits)) {}

  HEADRACE_FN static u32 max_entries(u32 size) { return size / (fan_out - 1) + 1; }

  HEADRACE_FN u32 top() const { return top_; }
  // Only whole entries exist.
  HEADRACE_FN u32 entries(u32 level) const { return size_ >> level * fan_bits; }

  HEADRACE_FN u32 offset(u32 level) const {
    u32 offset = 0;
    HEADRACE_ROLLED
    for (u32 below = 1; below < level; ++below) offset += entries(below);
    return offset;
  }

 private:
  u32 size_;
  u32 top_;
};

template <class Sample>
class Pyramid {
 public:
  using Key = typename Keys<Sample>::Key;
  using Extent = peaks::Extent<Key>;

  // How far a walk got.
  struct Walk {
    u32 boundary;  // just short of the sample that ended it, or the limit
    bool ended = false;
    Key lowest = top_of<Key>();  // of what this member passed: the warp's `min` covers all
  };

  HEADRACE_FN static u64 scratch_bytes(u32 size) {
    return Scratch::bytes<Extent>(Levels::max_entries(size));
  }

  // `visit(chunk, extent)` is called by a warp for each 32 samples, the last few included.
  template <class Team, class Visit>
  HEADRACE_FN Pyramid(Team team, Keys<Sample> keys, Scratch& scratch, Visit visit)
      : keys_(keys),
        levels_(keys.size()),
        extents_(scratch.take<Extent>(Levels::max_entries(keys.size()))) {
    const auto warp = team.warp();
    vectorised([&] {
      const auto [first, limit, step] = team.warp_indices(divide_up(keys.size(), fan_out));
      HEADRACE_ROLLED
      for (u32 at = first; at < limit; at += batch * step) {
        warp.sync();  // lets the compiler overlap what follows
        Extent found[batch];
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k)
          found[k] = extent_of(warp, lesser(at + k * step, limit - 1));
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          const u32 chunk = at + k * step;
          if (chunk < lesser(limit, levels_.entries(1)) && warp.rank() == 0)
            extents_[chunk] = found[k];
        }
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          if (at + k * step < limit) visit(at + k * step, found[k]);
        }
      }
    });
    team.sync();
    HEADRACE_ROLLED
    for (u32 level = 2; level <= levels_.top(); ++level) {
      build(team, level);
      team.sync();
    }
  }

  HEADRACE_FN const Keys<Sample>& keys() const { return keys_; }

  // Walks from boundary `from` to boundary `to`, until a sample for which `ends` holds. That takes
  // an extent, and must hold for it exactly if it holds for a sample within. Boundary b lies just
  // before sample b.
  //
  // The walk goes up a level after passing 32 entries, and down into an entry that stops it. Going
  // up looks at some samples again, but never at one before `from`.
  template <Toward toward, class WarpTeam, class Ends>
  HEADRACE_FN Walk seek(WarpTeam warp, u32 from, u32 to, Ends ends) const {
    Walk walk = begin_short<toward>(warp, from, to, ends);
    finish<toward>(warp, walk, to, ends);
    return walk;
  }

  // The same in two calls: one of these two, then `finish`. In a warp they have no branch, so walks
  // that begin together overlap. This one covers 32 samples.
  template <Toward toward, class WarpTeam, class Ends>
  HEADRACE_FN Walk begin_short(WarpTeam warp, u32 from, u32 to, Ends ends) const {
    Walk walk{from};
    if (!skip_chunk<toward>(walk, to, ends)) pass_samples<toward>(warp, walk, to, ends);
    return walk;
  }

  // This one covers 32 chunks, which it looks at before it knows that it will get there.
  template <Toward toward, class WarpTeam, class Ends>
  HEADRACE_FN Walk begin_long(WarpTeam warp, u32 from, u32 to, Ends ends) const {
    Walk walk = begin_short<toward>(warp, from, to, ends);
    if (warp.size() == 1) return walk;
    Walk over_chunks{toward == Toward::end ? lesser(from + fan_out, to)
                                           : from - lesser(fan_out, from - to)};
    pass_entries<toward>(warp, over_chunks, to, fan_bits, extents_, ends);
    walk.boundary += (over_chunks.boundary - walk.boundary) * u32{!walk.ended};
    walk.lowest =
        all_of(!walk.ended, over_chunks.lowest < walk.lowest) ? over_chunks.lowest : walk.lowest;
    pass_samples<toward>(warp, walk, to, ends);
    return walk;
  }

  template <Toward toward, class WarpTeam, class Ends>
  HEADRACE_FN void finish(WarpTeam warp, Walk& walk, u32 to, Ends ends) const {
    if (walk.ended) return;
    const Extent* extents = extents_;
    for (u32 level = 1;;) {
      pass_entries<toward>(warp, walk, to, level * fan_bits, extents, ends);
      if (walk.ended) {
        if (--level == 0) break;
        extents -= levels_.entries(level);
      } else if (level < levels_.top()) {
        extents += levels_.entries(level++);
      }
    }
    pass_samples<toward>(warp, walk, to, ends);
  }

 private:
  // The chunks whose loads a warp has in flight together.
  static constexpr u32 batch = gpu_code ? 3 : 1;

  template <class WarpTeam>
  HEADRACE_FN Extent extent_of(WarpTeam warp, u32 chunk) const {
    const u32 count = keys_.size() - chunk * fan_out;
    if (!gpu_code && count >= fan_out) return keys_.extent(warp, chunk * fan_out, fan_out);
    return keys_.extent(warp, chunk * fan_out, lesser(count, fan_out));
  }

  struct Samples {
    Keys<Sample> keys;
    HEADRACE_FN Extent operator[](u32 index) const { return {keys[index], keys[index]}; }
  };

  template <Toward toward, class WarpTeam, class Ends>
  HEADRACE_FN void pass_samples(WarpTeam warp, Walk& walk, u32 to, Ends ends) const {
    pass_entries<toward>(warp, walk, to, 0, Samples{keys_}, ends);
  }

  // On a CPU, passes the rest of a chunk at once, if nothing in that chunk ends the walk.
  template <Toward toward, class Ends>
  HEADRACE_FN bool skip_chunk(Walk& walk, u32 to, Ends ends) const {
    if constexpr (gpu_code) return false;
    constexpr bool forward = toward == Toward::end;
    const u32 from = walk.boundary;
    const u32 chunk = (forward ? from : from - 1) / fan_out;
    const u32 edge = (forward ? chunk + 1 : chunk) * fan_out;
    if (chunk >= levels_.entries(1) || (forward ? edge > to : edge < to) || ends(extents_[chunk]))
      return false;
    walk = {edge, false,
            keys_.extent(Solo{}, lesser(from, edge), forward ? edge - from : from - edge).low};
    return true;
  }

  // Passes up to 32 entries of 2^shift samples. It has ended if one stops it, or reaches beyond
  // `to`.
  template <Toward toward, class WarpTeam, class Entries, class Ends>
  HEADRACE_FN static void pass_entries(WarpTeam warp, Walk& walk, u32 to, u32 shift,
                                       Entries entries, Ends ends) {
    constexpr bool forward = toward == Toward::end;
    const u32 round = (1U << shift) - 1;
    const u32 first = (forward ? walk.boundary : walk.boundary + round) >> shift;
    const u32 whole = forward ? (to >> shift) - first : first - ((to + round) >> shift);
    const auto index = [first](u32 step) { return forward ? first + step : first - 1 - step; };
    u32 passed = 0;
    if constexpr (WarpTeam::size() == 1) {
      HEADRACE_ROLLED
      for (; passed < lesser(whole, fan_out) && !ends(entries[index(passed)]); ++passed) {
        walk.lowest = lesser(walk.lowest, entries[index(passed)].low);
      }
    } else {
      const u32 step = warp.rank();
      const Extent extent = entries[step < whole ? index(step) : 0];
      const bool stops = ends(extent);
      passed = warp.first_where(stops || step >= whole);
      walk.lowest = all_of(step < passed, extent.low < walk.lowest) ? extent.low : walk.lowest;
    }
    walk.boundary = (forward ? first + passed : first - passed) << shift;
    walk.ended = passed < fan_out;
  }

  template <class Team>
  HEADRACE_FN void build(Team team, u32 level) const {
    const auto warp = team.warp();
    const auto join = [](Extent a, Extent b) -> Extent {
      if (is_float<Sample> && (is_nan(a.high) || is_nan(b.high))) return is_nan(a.high) ? a : b;
      return {lesser(a.low, b.low), greater(a.high, b.high)};
    };
    const Extent* below = extents_ + levels_.offset(level - 1);
    HEADRACE_ROLLED
    for (const u32 entry : team.warp_indices(levels_.entries(level))) {
      Extent extent{top_of<Key>(), bottom_of<Key>()};
      for (const u32 i : warp.indices(fan_out)) extent = join(extent, below[entry * fan_out + i]);
      extent = warp.reduce(extent, join);
      if (warp.rank() == 0) extents_[levels_.offset(level) + entry] = extent;
    }
  }

  Keys<Sample> keys_;
  Levels levels_;
  Extent* extents_;
};

}  // namespace headrace::detail::peaks
