// The signal that stages look for pulses in: samples as float64, less the baseline, right way up.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace {

enum class Polarity : u8 { positive, negative };

namespace detail {

template <class Sample>
class Signal {
 public:
  HEADRACE_FN Signal(const Sample* samples, u32 size, bool negative, double baseline)
      : samples_(samples),
        size_(size),
        sign_(negative ? -1 : 1),
        offset_(negative ? baseline : -baseline) {}

  HEADRACE_FN u32 size() const { return size_; }
  HEADRACE_FN double operator[](u32 index) const { return of(double(samples_[index])); }

  // Up to `count` samples from `first`.
  HEADRACE_FN Signal part(u32 first, u32 count) const {
    Signal part = *this;
    part.samples_ += first;
    part.size_ = lesser(count, size_ - first);
    return part;
  }

  // The product is exact, so this rounds as `sample - baseline` or `baseline - sample` does.
  HEADRACE_FN double of(double sample) const { return sign_ * sample + offset_; }

  HEADRACE_FN const Sample* samples() const { return samples_; }
  HEADRACE_FN bool is_negative() const { return sign_ < 0; }

 private:
  const Sample* samples_;
  u32 size_;
  double sign_;
  double offset_;
};

// The smallest power of two whose square is at least `count`. Work that is cut into tiles of this
// length takes about as long within a tile as across them.
HEADRACE_FN u32 square_tile(u32 count) { return u32{2} << highest_bit(count | 1) / 2; }

struct Mean {
  struct Part {
    double sum;
    double count;
  };

  HEADRACE_FN static u64 scratch_bytes(u32 count) {
    return Scratch::bytes<Part>(square_tile(count));
  }

  // The mean of the finite samples, or NaN if there are none. The order of the additions does not
  // depend on the team, so every back end gets the same bits.
  template <class Team, class Sample>
  HEADRACE_FN static double of(Team team, const Sample* samples, u32 count, Scratch& scratch) {
    const u32 tile = square_tile(count);
    const u32 tiles = divide_up(count, tile);
    Part* parts = scratch.take<Part>(tiles);
    HEADRACE_ROLLED
    for (const u32 t : team.indices(tiles)) {
      Part part{0, 0};
      HEADRACE_ROLLED
      for (u32 i = t * tile; i < lesser(count, (t + 1) * tile); ++i) {
        const auto sample = double(samples[i]);
        if (-infinity < sample && sample < infinity) part = {part.sum + sample, part.count + 1};
      }
      parts[t] = part;
    }
    team.sync();
    Part all{0, 0};
    HEADRACE_ROLLED
    for (u32 t = 0; t < tiles; ++t) all = {all.sum + parts[t].sum, all.count + parts[t].count};
    return all.count > 0 ? all.sum / all.count : not_a_number;
  }
};

}  // namespace detail
}  // namespace headrace
