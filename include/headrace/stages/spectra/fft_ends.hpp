// The sources and sinks that fit the `fft` stage's samples and results to a complex forward
// transform. An inverse transform is the conjugate of the forward one of the conjugates.
#pragma once

#include <cmath>
#include <headrace/stages/spectra/transform.hpp>

namespace headrace::detail::fourier {

// Rows of samples, or with a `sign` of -1 their conjugates.
template <class Real, class Sample>
struct SampleRows {
  HEADRACE_FN Complex<Real> operator()(u32 row, Index i) const {
    const Sample x = samples[row * pitch + i];
    if constexpr (is_complex<Sample>) {
      return {x.re, x.im * sign};
    } else {
      return {Real(x), 0};
    }
  }

  const Sample* samples;
  Index pitch;
  Real sign;
};

// Real samples in pairs, each as one complex value.
template <class Real, class Sample>
struct PairedRows {
  HEADRACE_FN Complex<Real> operator()(u32 row, Index i) const {
    const Sample* pair = samples + row * pitch + 2 * i;
    return {Real(pair[0]), Real(pair[1])};
  }

  const Sample* samples;
  Index pitch;
};

// A source or a sink of rows, as one of the columns of frames that lie one after another.
template <class Rows>
struct ColumnsOf {
  template <class... Value>
  HEADRACE_FN auto operator()(u32 column, Index i, Value... z) const {
    return rows(column / frame.columns * frame.rows + u32(i), column % frame.columns, z...);
  }

  Rows rows;
  Shape frame;
};

// Scaled so that the squares neither overflow nor vanish. That is quicker than `hypot`.
template <class Real>
HEADRACE_FN Real magnitude_of(Complex<Real> z) {
  constexpr auto huge = Real(sizeof(Real) == 4 ? 0x1p40 : 0x1p300);
  const Real size = std::fabs(z.re) + std::fabs(z.im);
  const Real down = size > huge ? 1 / (huge * huge) : size < 1 / huge ? huge * huge : 1;
  const Real up = size > huge ? huge * huge : size < 1 / huge ? 1 / (huge * huge) : 1;
  return std::sqrt(norm(z * down)) * up;
}

// Scales each part of a value, and stores the value itself, its power or its magnitude.
template <class Result, bool IsMagnitude = false>
struct ResultRows {
  using Value = Complex<RealOf<Result>>;

  HEADRACE_FN void operator()(u32 row, Index k, Value z) const {
    const Value scaled{z.re * scales.re, z.im * scales.im};
    Result& result = results[row * pitch + k];
    if constexpr (is_complex<Result>) {
      result = scaled;
    } else if constexpr (IsMagnitude) {
      result = magnitude_of(scaled);
    } else {
      result = add_product(scaled.re * scaled.re, scaled.im, scaled.im);
    }
  }

  Result* results;
  Index pitch;
  Value scales;
};

// Stores each value's real part, scaled.
template <class Real>
struct RealRows {
  HEADRACE_FN void operator()(u32 row, Index k, Complex<Real> z) const {
    results[row * pitch + k] = z.re * scale;
  }

  Real* results;
  Index pitch;
  Real scale;
};

// Turns the transforms of `PairedRows` into those of the samples, which have one more bin. `turns`
// are -i exp(-pi i k / pairs).
template <class Team, class Real, class Sink>
HEADRACE_FN void unpair(Team team, u32 rows, u32 pairs, const Complex<Real>* transformed,
                        const Complex<Real>* turns, Sink sink) {
  const auto fill_two_bins = [=](u32 row, u32 k) {
    const Complex<Real> low = transformed[row * pairs + k] * Real(0.5);
    const Complex<Real> high =
        conj(transformed[row * pairs + (k == 0 ? 0 : pairs - k)]) * Real(0.5);
    const Complex<Real> odd = times(low - high, turns[k]);
    sink(row, k, low + high + odd);
    sink(row, pairs - k, conj(low + high - odd));
  };
  const u32 each = pairs / 2 + 1;
  const Indices own = team.indices(rows * each);
  u32 row = own.first / each;
  u32 k = own.first % each;
  for (u32 at = own.first; at < own.limit; at += own.step) {
    fill_two_bins(row, k);
    row += own.step / each;
    k += own.step % each;
    if (k >= each) k -= each, ++row;
  }
}

// The bins up to the middle of a real signal's spectrum, as the conjugates of the whole spectrum.
// With `turns`, as those of the transform of its pairs. Bins that are missing are zeros.
template <class Real, class Sample, bool IsPaired>
struct HalfSpectra {
  HEADRACE_FN Complex<Real> operator()(u32 row, Index k) const {
    if constexpr (IsPaired) {
      Complex<Real> low = conj(bin(row, k));
      Complex<Real> high = bin(row, length - k);
      if (k == 0) low.im = high.im = 0;
      return low + high + times(low - high, turns[k]);
    } else {
      const Complex<Real> z = bin(row, lesser<Index>(k, length - k));
      return {z.re, k == 0 ? 0 : 2 * k < length ? -z.im : z.im};
    }
  }

  HEADRACE_FN Complex<Real> bin(u32 row, Index k) const {
    return k < bins.pitch ? bins(row, k) : Complex<Real>{0, 0};
  }

  SampleRows<Real, Sample> bins;
  u32 length;  // of the transform
  const Complex<Real>* turns;
};

}  // namespace headrace::detail::fourier
