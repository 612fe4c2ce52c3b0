// Finds the connected regions of a frame's lit pixels, by a union-find that a whole team works on.
//
// The frame is one string of bits, row after row, in words of 32. A run is a stretch of lit pixels
// within one word and one row, and is named by its first pixel. Each run has a parent before it in
// its region, except the region's first, which is its root. So the roots do not depend on the order
// in which the members happen to work.
#pragma once

#include <headrace/detail/platform/relaxed_words.hpp>
#include <headrace/stage.hpp>

namespace headrace::detail {

class Regions {
 public:
  static constexpr u32 word_bits = 32;

  // Only those at the first pixel of a run are used. The two numbers start at 0, and are the
  // caller's.
  struct Node {
    u32 parent;
    u32 tally;
    u32 mark;
  };

  HEADRACE_FN static u64 scratch_bytes(u32 pixels) {
    return Scratch::bytes<Word>(divide_up(pixels, word_bits)) + Scratch::bytes<Node>(pixels);
  }

  HEADRACE_FN Regions(Shape frame, Scratch& scratch)
      : columns_(frame.columns),
        word_count_(divide_up(frame.size(), word_bits)),
        words_(scratch.take<Word>(word_count_)),
        nodes_(scratch.take<Node>(frame.size())) {}

  HEADRACE_FN u32 words() const { return word_count_; }
  HEADRACE_FN Node& operator[](u32 run) const { return nodes_[run]; }

  // The steps follow in their order. Each is taken for all words, with a barrier after it.

  HEADRACE_FN void light(u32 word, u32 lit) const {
    const u32 starts = lit == 0 ? 0 : lit & (~(lit << 1) | u32(row_starts(word)));
    words_[word] = {lit, starts};
    each_bit(word, starts, [&](u32 run) { nodes_[run] = {run, 0, 0}; });
  }

  // Joins the word's runs with those to their left and above them. A pair is left out if its
  // neighbours to the left, or the pixel between two corners, join the same runs.
  HEADRACE_FN void join(u32 word, bool by_corners) const {
    const u32 lit = words_[word].lit;
    if (lit == 0) return;
    const u64 edges = row_starts(word);
    const u32 has_left = ~u32(edges);
    const u32 has_right = ~u32(edges >> 1);
    const i32 first = i32(word * word_bits);
    const u64 own_row = bits_from(first - 1);
    const u64 row_above = bits_from(first - 1 - i32(columns_));
    const u32 left = u32(own_row) & has_left;
    const u32 above_left = u32(row_above) & has_left;
    const u32 above = u32(row_above >> 1);
    const auto join_with = [&](u32 pixels, u32 back) {
      each_bit(word, pixels, [&](u32 pixel) { unite(run_of(pixel), run_of(pixel - back)); });
    };
    join_with(lit & left & 1, 1);
    join_with(lit & above & ~(left & above_left), columns_);
    if (!by_corners) return;
    join_with(lit & above_left & ~above & ~left, columns_ + 1);
    join_with(lit & u32(row_above >> 2) & has_right & ~above & ~u32(own_row >> 2), columns_ - 1);
  }

  // Makes the run's root its parent, and gives it. Parents come earlier, so they have mostly been
  // settled already, and members that work on a chain at once halve it with each step.
  HEADRACE_FN u32 settle(u32 run) const {
    for (u32 parent = read_relaxed(nodes_[run].parent);;) {
      const u32 next = read_relaxed(nodes_[parent].parent);
      if (next == parent) return parent;
      write_relaxed(nodes_[run].parent, parent = next);
    }
  }

  // Calls `use(run, length)` for each of the word's.
  template <class Use>
  HEADRACE_FN void each_run(u32 word, Use use) const {
    const Word own = words_[word];
    each_bit(word, own.starts, [&](u32 run) {
      use(run, 1 + lowest_bit(~((own.lit & ~own.starts) >> run % word_bits >> 1)));
    });
  }

 private:
  struct alignas(8) Word {
    u32 lit;
    u32 starts;  // of runs
  };

  template <class Use>
  HEADRACE_FN static void each_bit(u32 word, u32 bits, Use use) {
    HEADRACE_ROLLED
    for (; bits != 0; bits &= bits - 1) use(word * word_bits + lowest_bit(bits));
  }

  // A bit for each of the word's pixels that starts a row, and for the pixel after them.
  HEADRACE_FN u64 row_starts(u32 word) const {
    const u32 column = word * word_bits % columns_;
    u64 bits = 0;
    for (u32 bit = column == 0 ? 0 : columns_ - column; bit <= word_bits; bit += columns_)
      bits |= u64{1} << bit;
    return bits;
  }

  // Whether 34 pixels from `first` are lit. None is outside the frame.
  HEADRACE_FN u64 bits_from(i32 first) const {
    const auto lit = [&](i32 word) -> u64 {
      return u32(word) < word_count_ ? words_[word].lit : 0;
    };
    const i32 word = first >> 5;
    const u32 shift = first & 31;
    return (lit(word) | lit(word + 1) << 32) >> shift | lit(word + 2) << 32 << (32 - shift);
  }

  HEADRACE_FN u32 run_of(u32 pixel) const {
    const u32 before = words_[pixel / word_bits].starts & ~0U >> (31 - pixel % word_bits);
    return pixel / word_bits * word_bits + highest_bit(before);
  }

  // Rem's algorithm: climbs from whichever run has the later parent, and shortens the path behind
  // it. A parent only ever gives way to one of its own ancestors, so a stale one does no harm.
  HEADRACE_FN void unite(u32 one, u32 other) const {
    u32 ones = read_relaxed(nodes_[one].parent);
    u32 others = read_relaxed(nodes_[other].parent);
    while (ones != others) {
      if (ones < others) {
        const u32 run = one;
        const u32 parent = ones;
        one = other, ones = others, other = run, others = parent;
      }
      if (ones == one) {
        ones = atomic_compare_and_swap(nodes_[one].parent, one, others);
        if (ones == one) return;
      } else {
        const u32 next = read_relaxed(nodes_[ones].parent);
        if (next != ones) write_relaxed(nodes_[one].parent, next);
        one = ones, ones = next;
      }
    }
  }

  u32 columns_;
  u32 word_count_;
  Word* words_;
  Node* nodes_;
};

}  // namespace headrace::detail
