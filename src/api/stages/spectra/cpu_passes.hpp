// The CPU's passes over a tile, each of whose lanes is a signal of its own.
#pragma once

#include <utility>

#include "api/stages/spectra/cpu_transform.hpp"

namespace headrace::detail::fourier {

// Up to here, a butterfly that takes the square of its size still beats Bluestein's method.
inline constexpr u32 largest_cpu_prime = 97;

// An attribute is lost on a type that depends on a template's parameter.
using FloatVector [[gnu::vector_size(32), gnu::aligned(16), gnu::may_alias]] = float;
using DoubleVector [[gnu::vector_size(32), gnu::aligned(16), gnu::may_alias]] = double;
template <class Real>
struct VectorOf {
  using Type = FloatVector;
};
template <>
struct VectorOf<double> {
  using Type = DoubleVector;
};

// `Lanes`, as two vectors.
template <class Real>
struct Vectors {
  using value_type = Real;
  using Parts = typename VectorOf<Real>::Type;

  friend Vectors operator+(const Vectors& a, const Vectors& b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend Vectors operator-(const Vectors& a, const Vectors& b) {
    return {a.re - b.re, a.im - b.im};
  }
  friend Vectors operator*(const Vectors& z, Real x) { return {z.re * x, z.im * x}; }
  friend Vectors add_scaled(const Vectors& sum, const Vectors& z, Real x) { return sum + z * x; }

  Vectors operator*(const Vectors& z) const {
    return {re * z.re - im * z.im, re * z.im + im * z.re};
  }

  // g++ copies a whole struct through memory, 16 bytes at a time.
  void set(const Vectors& z) { re = z.re, im = z.im; }

  Parts re;
  Parts im;
};

// Swaps the blocks of `Size` lanes that lie off the diagonal of two vectors.
template <u32 Size, class Parts, u32... Lane>
void swap_blocks(Parts& upper, Parts& lower, Sequence<Lane...> /*lanes*/) {
  const Parts a = upper;
  const Parts b = lower;
  upper = Parts{((Lane & Size) == 0 ? a[Lane] : b[Lane ^ Size])...};
  lower = Parts{((Lane & Size) == 0 ? a[Lane ^ Size] : b[Lane])...};
}

template <class Real, u32 Width, u32 Size = Width / 2>
void transpose(Vectors<Real> (&square)[Width]) {
  unrolled<0, Width>([&]<u32 Row>(Constant<Row>) {
    if constexpr ((Row & Size) == 0) {
      using Parts [[gnu::vector_size(32)]] = Real;
      Parts parts[] = {square[Row].re, square[Row + Size].re, square[Row].im,
                       square[Row + Size].im};
      swap_blocks<Size>(parts[0], parts[1], typename CountTo<Width>::Type{});
      swap_blocks<Size>(parts[2], parts[3], typename CountTo<Width>::Type{});
      square[Row].set({parts[0], parts[2]});
      square[Row + Size].set({parts[1], parts[3]});
    }
  });
  if constexpr (Size > 1) transpose<Real, Width, Size / 2>(square);
}

// One pass of Stockham's method, which leaves the last one's results in their natural order.
template <class Real>
struct CpuPass {
  template <u32 Radix>
  void run() const {
    vectorised([*this] {
      const u64 apart = length / Radix;
      for (u64 start = 0; start < apart; start += done) {
        for (u64 k = 0; k < done; ++k) {
          Vectors<Real> v[Radix];
          unrolled<0, Radix>([&](auto r) { v[r].set(from[start + k + r * apart]); });
          butterfly(v);
          if (start != 0) unrolled<1, Radix>([&](auto r) { v[r] = times(v[r], roots[start * r]); });
          unrolled<0, Radix>([&](auto r) { to[start * Radix + k + r * done].set(v[r]); });
        }
      }
    });
  }

  // As `odd_butterfly`, with loops.
  void run_prime(u32 radix) const {
    vectorised([*this, radix] {
      const u64 apart = length / radix;
      Vectors<Real> sums[largest_cpu_prime / 2 + 1];
      Vectors<Real> differences[largest_cpu_prime / 2 + 1];
      for (u64 at = 0; at < apart; ++at) {
        const u64 start = at - at % done;
        Vectors<Real>* results = to + start * radix + at % done;
        Vectors<Real> total = from[at];
        for (u32 j = 1; 2 * j < radix; ++j) {
          sums[j].set(from[at + j * apart] + from[at + (radix - j) * apart]);
          differences[j].set(from[at + j * apart] - from[at + (radix - j) * apart]);
          total = total + sums[j];
        }
        results->set(total);
        for (u64 k = 1; 2 * k < radix; ++k) {
          Vectors<Real> even = from[at];
          Vectors<Real> odd{};
          for (u64 j = 1, power = 0; 2 * j < radix; ++j) {
            power += k * apart - (power + k * apart >= length ? length : 0);
            even = add_scaled(even, sums[j], roots[power].re);
            odd = add_scaled(odd, differences[j], roots[power].im);
          }
          results[k * done].set(times(even - times_minus_i(odd), roots[start * k]));
          results[(radix - k) * done].set(
              times(even + times_minus_i(odd), roots[start * (radix - k)]));
        }
      }
    });
  }

  const Vectors<Real>* from;
  Vectors<Real>* to;
  const Complex<Real>* roots;  // all of `length`
  u32 length;
  u32 done;  // the product of the earlier radices
};

// Transforms `tile`, by passes between it and `spare`. Returns the one that has the results.
template <class Real>
Lanes<Real>* transform_tile(Lanes<Real>* tile, Lanes<Real>* spare, u32 length,
                            const Complex<Real>* roots) {
  for (u32 done = 1; done < length; std::swap(tile, spare)) {
    const u32 rest = length / done;
    const u32 radix = rest % 8 == 0 && rest % 32 != 16 ? 8 : rest % 4 == 0 ? 4 : least_factor(rest);
    const CpuPass<Real> pass{reinterpret_cast<Vectors<Real>*>(tile),
                             reinterpret_cast<Vectors<Real>*>(spare), roots, length, done};
    switch (radix) {
      case 2: pass.template run<2>(); break;
      case 3: pass.template run<3>(); break;
      case 4: pass.template run<4>(); break;
      case 5: pass.template run<5>(); break;
      case 7: pass.template run<7>(); break;
      case 8: pass.template run<8>(); break;
      default: pass.run_prime(radix);
    }
    done *= radix;
  }
  return tile;
}

}  // namespace headrace::detail::fourier
