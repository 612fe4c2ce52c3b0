// Sums over stretches of a signal, for the areas of peaks.
#pragma once

#include <headrace/stages/peaks/pyramid.hpp>

namespace headrace::detail::peaks {

// Sums of stretches. The order of the additions depends on the stretch alone, so every team and
// back end gets the same bits.
template <class Sample>
class Sums {
 public:
  HEADRACE_FN static u64 scratch_bytes(u32 size) {
    return Scratch::bytes<double>(Levels::max_entries(size));
  }

  // Whether `over` needs `build` first, for ends that lie `span` apart. Most signals never do.
  HEADRACE_FN static bool may_be_long(double span) { return !(span < longest_direct - 1); }

  HEADRACE_FN explicit Sums(Signal<Sample> signal) : signal_(signal), levels_(signal.size()) {}

  template <class Team>
  HEADRACE_FN void build(Team team, Scratch& scratch) {
    sums_ = scratch.take<double>(Levels::max_entries(signal_.size()));
    HEADRACE_ROLLED
    for (u32 level = 1; level <= levels_.top(); ++level) {
      HEADRACE_ROLLED
      for (const u32 entry : team.indices(levels_.entries(level))) {
        sums_[levels_.offset(level) + entry] = add_up(level - 1, entry * fan_out, fan_out);
      }
      team.sync();
    }
  }

  HEADRACE_FN double over(Range stretch) const {
    if (stretch.size() <= longest_direct) [[likely]]
      return add_up(0, stretch.first, stretch.size());
    double sum = 0;
    for (u32 from = stretch.first; from <= stretch.last;) {
      // The coarsest entries that start here and fit, up to the end of their group.
      const u32 length = stretch.last + 1 - from;
      const u32 fits = lesser(lowest_bit(from | 1U << 30), highest_bit(length)) / fan_bits;
      const u32 level = lesser(levels_.top(), fits);
      const u32 first = from >> level * fan_bits;
      const u32 count = lesser(fan_out - first % fan_out, length >> level * fan_bits);
      sum += add_up(level, first, count);
      from += count << level * fan_bits;
    }
    return sum;
  }

 private:
  static constexpr u32 longest_direct = 4 * fan_out;

  HEADRACE_FN double add_up(u32 level, u32 first, u32 count) const {
    double sum = 0;
    if (level == 0) {
      // The loads of a batch overlap, so that the additions do not wait for each in turn.
      constexpr u32 batch = gpu_code ? 16 : 1;
      HEADRACE_ROLLED
      for (u32 done = 0; done < count; done += batch) {
        const Sample* samples = signal_.samples() + first + done;
        const u32 left = count - done;
        Sample loaded[batch];
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) loaded[k] = k < left ? samples[k] : Sample{};
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) {
          const double value = signal_.of(double(loaded[k]));
          sum += k < left ? value : 0;
        }
      }
    } else {
      const double* sums = sums_ + levels_.offset(level) + first;
      HEADRACE_ROLLED
      for (u32 i = 0; i < count; ++i) sum += sums[i];
    }
    return sum;
  }

  Signal<Sample> signal_;
  Levels levels_;
  double* sums_ = nullptr;
};

}  // namespace headrace::detail::peaks
