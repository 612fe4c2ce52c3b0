// Search keys: a signal's samples in a form that is cheap to compare, and sorts as their values do.
#pragma once

#include <headrace/stages/signal/pulse_signal.hpp>

namespace headrace::detail::peaks {

// The least and greatest key of a stretch. Both are NaN if it holds one.
template <class Key>
struct alignas(2 * sizeof(Key)) Extent {
  Key low;
  Key high;
};

// An integer that sorts as the sample does, with NaN beyond the infinities. Taking the least and
// greatest of these vectorises, which it does not for floating point.
template <class Sample>
HEADRACE_FN auto sortable(Sample sample) {
  if constexpr (is_same<Sample, float>) {
    const i32 bits = bit_cast<i32>(sample);
    return bits ^ i32(u32(bits >> 31) >> 1);
  } else if constexpr (is_same<Sample, double>) {
    const i64 bits = bit_cast<i64>(sample);
    return bits ^ i64(u64(bits >> 63) >> 1);
  } else {
    return sample;
  }
}

template <class Sample, class Bits>
HEADRACE_FN Sample from_sortable(Bits bits) {
  if constexpr (is_float<Sample>) {
    return bit_cast<Sample>(sortable(bit_cast<Sample>(bits)));
  } else {
    return Sample(bits);
  }
}

// An integer sample's key is a 32-bit integer, which compares in a fraction of float64's time. Any
// other's is its value.
template <class Sample>
class Keys {
 public:
  using Key = typename Choose<is_float<Sample>, double, i32>::Type;

  HEADRACE_FN explicit Keys(Signal<Sample> signal)
      : signal_(signal),
        flipped_((signal.is_negative() ? ~0U : 0) ^ (is_same<Sample, u32> ? 1U << 31 : 0)) {}

  HEADRACE_FN const Signal<Sample>& signal() const { return signal_; }
  HEADRACE_FN u32 size() const { return signal_.size(); }

  // With a 64-bit index, a loop vectorises.
  template <class Index>
  HEADRACE_FN Key operator[](Index index) const {
    return key_of(signal_.samples()[index]);
  }

  HEADRACE_FN double value_of(Key key) const {
    if constexpr (is_float<Sample>) {
      return key;
    } else {
      return signal_.of(
          double(typename Choose<is_same<Sample, u32>, u32, i32>::Type(key ^ flipped_)));
    }
  }

  // Only an integer's key holds it exactly.
  HEADRACE_FN Sample sample_of(i32 key) const { return Sample(u32(key) ^ flipped_); }

  // No sample whose value is `value` or more has a lower key than this.
  HEADRACE_FN Key bound_for(double value) const {
    if constexpr (is_float<Sample>) {
      return value;
    } else {
      return Key(lesser<double>(greater<double>(bottom_of<Key>(), value - value_of(0) - 2),
                                top_of<Key>()));
    }
  }

  // The extent of 1 to 32 samples from `first`. Keys never reorder samples, so only the two
  // extremes are converted.
  template <class WarpTeam>
  HEADRACE_FN Extent<Key> extent(WarpTeam warp, u32 first, u32 count) const {
    const Sample* samples = signal_.samples() + first;
    auto least = sortable(samples[lesser(warp.rank(), count - 1)]);
    auto most = least;
    if constexpr (WarpTeam::size() == 1) {
      for (u32 i = 0; i < count; ++i) {
        least = lesser(least, sortable(samples[i]));
        most = greater(most, sortable(samples[i]));
      }
    }
    // The plus widens small samples to what a warp reduces in one step.
    const Key a = key_of(from_sortable<Sample>(warp.min(+least)));
    const Key b = key_of(from_sortable<Sample>(warp.max(+most)));
    if constexpr (is_float<Sample>) {
      if (is_nan(a) || is_nan(b)) return {not_a_number, not_a_number};
    }
    return {lesser(a, b), greater(a, b)};
  }

 private:
  HEADRACE_FN Key key_of(Sample sample) const {
    if constexpr (is_float<Sample>) {
      return signal_.of(sample);
    } else {
      return Key(u32(sample) ^ flipped_);
    }
  }

  Signal<Sample> signal_;
  u32 flipped_;
};

}  // namespace headrace::detail::peaks
