// Local maxima, and the conditions that need only a maximum's neighbours.
#pragma once

#include <headrace/stages/peaks/pyramid.hpp>

namespace headrace::detail::peaks {

// Numbers in rising order, in scratch memory.
struct List {
  const u32* items;
  u32 size;

  HEADRACE_FN u32 operator[](u32 index) const { return items[index]; }
};

// Maxima lie at least two samples apart, and never at an end.
HEADRACE_FN constexpr u32 max_maxima(u32 size) { return size / 2; }

struct LocalConditions {
  Limits plateau_size;
  Limits height;
  Limits threshold;
};

// Finds the maxima in two steps. `mark` looks at each chunk as the pyramid is built, and `list`
// uses the pyramid to follow flat tops to their end, however far that is.
template <class Sample>
class Maxima {
 public:
  using Key = typename Keys<Sample>::Key;

  HEADRACE_FN static u64 scratch_bytes(u32 size) {
    return Scratch::bytes<Marks>(divide_up(size, fan_out)) + Scratch::bytes<u32>(max_maxima(size));
  }

  HEADRACE_FN Maxima(Keys<Sample> keys, const LocalConditions& conditions, Scratch& scratch)
      : keys_(keys),
        conditions_(conditions),
        least_(keys.bound_for(conditions.height.min)),
        marks_(scratch.take<Marks>(chunks())) {}

  template <class WarpTeam>
  HEADRACE_FN void mark(WarpTeam warp, u32 chunk, Extent<Key> extent) const {
    Marks marks{0, 0};
    if (!(extent.high < least_)) {
      if constexpr (WarpTeam::size() == fan_out) {
        classify(lesser(chunk * fan_out + warp.rank(), keys_.size() - 1), marks);
      } else {
        const u32 first = greater(chunk * fan_out, 1U);
        const u32 limit = greater(first, lesser((chunk + 1) * fan_out, keys_.size() - 1));
        u32 bits = candidate_bits<false>(first, limit - first);
        if (bits != 0 && admits_all_candidates()) {
          const u32 sharp = candidate_bits<true>(first, limit - first);
          marks.sharp = sharp << first % fan_out;
          bits ^= sharp;
        }
        for (; bits != 0; bits &= bits - 1) classify(first + lowest_bit(bits), marks);
      }
      marks = {warp.reduce(marks.sharp, BitOr{}), warp.reduce(marks.flat, BitOr{})};
    }
    if (warp.rank() == 0) marks_[chunk] = marks;
  }

  template <class Team>
  HEADRACE_FN List list(Team team, const Pyramid<Sample>& pyramid, Scratch& scratch) const {
    u32 mine = 0;
    vectorised([&] {
      HEADRACE_ROLLED
      for (const u32 chunk : team.share(chunks())) {
        Marks& marks = marks_[chunk];
        HEADRACE_ROLLED
        for (u32 bits = marks.flat; bits != 0; bits &= bits - 1) {
          if (middle(pyramid, chunk * fan_out + lowest_bit(bits)) == none)
            marks.flat ^= bits & -bits;
        }
        mine += count_bits(marks.sharp | marks.flat);
      }
    });
    auto [at, total] = team.scan(mine);
    u32* indices = scratch.take<u32>(total);
    HEADRACE_ROLLED
    for (const u32 chunk : team.share(chunks())) {
      const Marks marks = marks_[chunk];
      HEADRACE_ROLLED
      for (u32 bits = marks.sharp | marks.flat; bits != 0; bits &= bits - 1) {
        const u32 start = chunk * fan_out + lowest_bit(bits);
        indices[at++] = start;
        if ((marks.flat & bits & -bits) != 0) [[unlikely]]
          indices[at - 1] = middle(pyramid, start);
      }
    }
    team.sync();
    return {indices, total};
  }

 private:
  // One bit for each sample of a chunk.
  struct alignas(8) Marks {
    u32 sharp;  // a maximum of one sample, or the first of two
    u32 flat;   // a rise to a longer flat stretch
  };
  static constexpr u32 none = 0;

  HEADRACE_FN u32 chunks() const { return divide_up(keys_.size(), fan_out); }

  // An integer's bound is not exact.
  HEADRACE_FN bool admits_all_candidates() const {
    const auto [plateau_size, height, threshold] = conditions_;
    return plateau_size.admits(1) && threshold.min <= 0 && threshold.max == infinity &&
           height.max == infinity && (is_float<Sample> || height.min == -infinity);
  }

  // A bit for each of `count` samples that may be a maximum, or that is a sharp one. It has no
  // branch, and so vectorises.
  template <bool is_sharp>
  HEADRACE_FN u32 candidate_bits(u32 first, u32 count) const {
    const auto bits_of = [keys = keys_, least = least_, start = u64{first}](u32 length) {
      u32 bits = 0;
      for (u32 i = 0; i < length; ++i) {
        const Key top = keys[start + i];
        const Key after = keys[start + i + 1];
        const bool falls = is_sharp ? after < top : after <= top;
        bits |= u32{all_of(keys[start + i - 1] < top, falls, least <= top)} << i;
      }
      return bits;
    };
    return count == fan_out ? bits_of(fan_out) : bits_of(count);
  }

  // Marks sample `i` if it starts a maximum. Integer samples often make a top of two, so that case
  // is decided here too.
  HEADRACE_FN void classify(u32 i, Marks& marks) const {
    const u32 last = keys_.size() - 1;
    const Key before = keys_[greater(i, 1U) - 1];
    const Key top = keys_[i];
    const Key after = keys_[lesser(i + 1, last)];
    const Key next = keys_[lesser(i + 2, last)];
    const bool rises = all_of(before < top, conditions_.height.admits(keys_.value_of(top)));
    const bool is_level = after == top;
    const bool is_sharp =
        all_of(rises, (is_level ? next : after) < top, admit(is_level ? 2 : 1, before, top, after));
    marks.sharp |= u32{is_sharp} << i % fan_out;
    marks.flat |= u32{all_of(rises, is_level, next == top, i + 2 < last)} << i % fan_out;
  }

  HEADRACE_FN bool admit(double plateau, Key before, Key top, Key after) const {
    const double height = keys_.value_of(top);
    return all_of(conditions_.plateau_size.admits(plateau),
                  conditions_.threshold.admits(height - keys_.value_of(before)),
                  conditions_.threshold.admits(height - keys_.value_of(after)));
  }

  // The middle of the flat stretch from `start`, if that is a maximum and meets the conditions.
  HEADRACE_FN u32 middle(const Pyramid<Sample>& pyramid, u32 start) const {
    const Key top = keys_[start];
    const auto differs = [top](Extent<Key> extent) {
      return extent.low != top || extent.high != top;
    };
    const u32 end =
        pyramid.template seek<Toward::end>(Solo{}, start + 1, keys_.size(), differs).boundary;
    if (end == keys_.size() || !(keys_[end] < top)) return none;
    const u32 index = (start + end - 1) / 2;
    return admit(end - start, keys_[index - 1], top, keys_[index + 1]) ? index : none;
  }

  Keys<Sample> keys_;
  const LocalConditions& conditions_;
  Key least_;
  Marks* marks_;
};

}  // namespace headrace::detail::peaks
