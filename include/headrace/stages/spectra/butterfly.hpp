// Fourier transforms of a few values in registers. A value is a complex number, or a CPU's vector
// of them.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/strides.hpp>

namespace headrace::detail::fourier {

// cos(2 pi k / n). Whole numbers bring the angle below pi / 4, so the result is good to its last
// bit or two however large they are.
HEADRACE_FN constexpr double cosine_of_turns(u64 k, u64 n) {
  k = lesser(k % n, n - k % n);
  const double sign = 4 * k > n ? -1 : 1;
  const u64 quarters = 4 * k > n ? 2 * n - 4 * k : 4 * k;
  const bool is_sine = 2 * quarters > n;
  const double x = 1.5707963267948966 * double(is_sine ? n - quarters : quarters) / double(n);
  double sum = 1;
  for (u32 power = is_sine ? 19 : 18; power > 1; power -= 2)
    sum = 1 - sum * (x * x / (power * (power - 1)));
  return sign * (is_sine ? x * sum : sum);
}

// exp(-2 pi i k / n)
template <class Real>
HEADRACE_FN constexpr Complex<Real> root_of_unity(u64 k, u64 n) {
  return {Real(cosine_of_turns(k, n)), Real(cosine_of_turns(4 * k + n, 4 * n))};
}

// Calls `body(Constant<K>{})` for each K from `From` up to but without `Limit`.
template <u32 From, u32 Limit, class Body>
HEADRACE_FN void unrolled([[maybe_unused]] Body body) {
  if constexpr (From < Limit) {
    body(Constant<From>{});
    unrolled<From + 1, Limit>(body);
  }
}

// `sum + z * factor`
template <class Real>
HEADRACE_FN Complex<Real> add_scaled(Complex<Real> sum, Complex<Real> z, Real factor) {
  return {add_product(sum.re, z.re, factor), add_product(sum.im, z.im, factor)};
}

template <class Value>
HEADRACE_FN Value times_minus_i(const Value& z) {
  return {z.im, -z.re};
}

// `z * w`, which a GPU does in four instructions.
template <class Value, class Real>
HEADRACE_FN Value times(const Value& z, Complex<Real> w) {
  return add_scaled(z * w.re, Value{-z.im, z.re}, w.im);
}

// `z * root_of_unity(K, N)`
template <u32 K, u32 N, class Value>
HEADRACE_FN Value turned(const Value& z) {
  if constexpr (K == 0) {
    return z;
  } else if constexpr (4 * K == N) {
    return times_minus_i(z);
  } else {
    constexpr auto w = root_of_unity<typename Value::value_type>(K, N);
    return times(z, w);
  }
}

HEADRACE_FN constexpr u32 least_factor(u32 n) {
  for (u32 factor = 2; factor * factor <= n; ++factor) {
    if (n % factor == 0) return factor;
  }
  return n;
}

// Pairs each value with its mirror image, which halves the products.
template <u32 N, class Value>
HEADRACE_FN void odd_butterfly(Value (&v)[N]) {
  const Value first = v[0];
  Value sums[N / 2];
  Value differences[N / 2];
  unrolled<0, N / 2>([&]<u32 J>(Constant<J>) {
    sums[J] = v[J + 1] + v[N - 1 - J];
    differences[J] = v[J + 1] - v[N - 1 - J];
    v[0] = v[0] + sums[J];
  });
  unrolled<1, N / 2 + 1>([&]<u32 K>(Constant<K>) {
    Value even = first;
    Value odd{};
    unrolled<0, N / 2>([&]<u32 J>(Constant<J>) {
      constexpr auto w = root_of_unity<typename Value::value_type>((J + 1) * K, N);
      even = add_scaled(even, sums[J], w.re);
      odd = J == 0 ? differences[J] * w.im : add_scaled(odd, differences[J], w.im);
    });
    v[K] = even - times_minus_i(odd);
    v[N - K] = even + times_minus_i(odd);
  });
}

// Replaces the values with their discrete Fourier transform.
template <u32 N, class Value>
HEADRACE_FN void butterfly([[maybe_unused]] Value (&v)[N]) {
  constexpr u32 rows = N > 4 && N % 4 == 0 ? 4 : least_factor(N);
  constexpr u32 columns = N / rows;
  if constexpr (N == 2) {
    const Value difference = v[0] - v[1];
    v[0] = v[0] + v[1];
    v[1] = difference;
  } else if constexpr (columns > 1) {
    Value table[rows][columns];
    unrolled<0, columns>([&]<u32 C>(Constant<C>) {
      Value column[rows];
      unrolled<0, rows>([&]<u32 R>(Constant<R>) { column[R] = v[R * columns + C]; });
      butterfly(column);
      unrolled<0, rows>([&]<u32 R>(Constant<R>) { table[R][C] = turned<R * C, N>(column[R]); });
    });
    unrolled<0, rows>([&]<u32 R>(Constant<R>) {
      butterfly(table[R]);
      unrolled<0, columns>([&]<u32 C>(Constant<C>) { v[R + rows * C] = table[R][C]; });
    });
  } else if constexpr (N > 2) {
    odd_butterfly(v);
  }
}

}  // namespace headrace::detail::fourier
