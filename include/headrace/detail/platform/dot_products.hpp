// The products of a matrix's rows with a vector, in the CPU's widest vectors. The order of the
// additions depends only on the rows' length, so every CPU gives the same bits.
#pragma once

#include <headrace/detail/platform/half_conversion.hpp>

namespace headrace::detail {

// `Weight` is `Real`, or an `f16` beside floats.
template <class Real, class Weight>
struct DotProducts {
  const Weight* matrix;
  u64 stride;  // from one row to the next
  u32 rows;
  u32 columns;
  const Real* vector;
  Real* totals;
  bool adds = false;  // to what `totals` holds
};

template <class Real, class Weight>
void work_out(const DotProducts<Real, Weight>& products);

#ifndef __CUDACC__

// Vectors are passed by reference, since by value that depends on the instruction set.
template <class Real, u32 Bytes>
struct DotVector {
  using Values [[gnu::vector_size(Bytes)]] = Real;
  static constexpr u32 width = Bytes / sizeof(Real);

  void load(const Real* from) { copy_memory(&values, from, Bytes); }
  template <class Half>
  void load(const Half* from) {
    widen_halves(from, *this);
  }

  Values values;
};

template <class Half, u32 Bytes>
void widen_halves(const Half* from, DotVector<float, Bytes>& to) {
  for (u32 i = 0; i < to.width; ++i) to.values[i] = float_of_half(from[i].bits);
}

#ifdef __x86_64__

template <class Half>
[[gnu::target("avx2,f16c")]] void widen_halves(const Half* from, DotVector<float, 32>& to) {
  asm("vcvtph2ps %1, %0" : "=x"(to.values) : "m"(*reinterpret_cast<const char (*)[16]>(from)));
}

template <class Half>
[[gnu::target("avx512f")]] void widen_halves(const Half* from, DotVector<float, 64>& to) {
  asm("vcvtph2ps %1, %0" : "=v"(to.values) : "m"(*reinterpret_cast<const char (*)[32]>(from)));
}

#endif

// A row has a sum for each place in 64 bytes, and those are then added in halves.
template <u32 Bytes, u32 Rows, class Real, class Weight>
void sum_rows(const DotProducts<Real, Weight>& products, u32 first) {
  using Wide = DotVector<Real, Bytes>;
  using Narrow = DotVector<Real, 16>;
  constexpr u32 ways = 64 / sizeof(Real);
  const auto row = [&](u32 r) { return products.matrix + (first + r) * products.stride; };
  u64 column = 0;
  const auto add = [&]<class Vector, u32 Count>(Vector(&sums)[Rows][Count]) {
    for (; column + Count * Vector::width <= products.columns; column += Count * Vector::width) {
#pragma GCC unroll 4
      for (u32 k = 0; k < Count; ++k) {
        Vector x{};
        x.load(products.vector + column + k * Vector::width);
#pragma GCC unroll 4
        for (u32 r = 0; r < Rows; ++r) {
          Vector weights{};
          weights.load(row(r) + column + k * Vector::width);
          sums[r][k].values += weights.values * x.values;
        }
      }
    }
  };
  Narrow narrow[Rows][1] = {};
  if (products.columns >= ways) {
    Wide wide[Rows][64 / Bytes] = {};
    add(wide);
#pragma GCC unroll 4
    for (u32 r = 0; r < Rows; ++r) {
      Narrow quarters[4];
      copy_memory(quarters, wide[r], sizeof quarters);
      narrow[r][0].values =
          (quarters[0].values + quarters[2].values) + (quarters[1].values + quarters[3].values);
    }
  }
  add(narrow);
  Real totals[Rows];
#pragma GCC unroll 4
  for (u32 r = 0; r < Rows; ++r) {
    const typename Narrow::Values sums = narrow[r][0].values;
    totals[r] = sums[0] + sums[1];
    if constexpr (Narrow::width == 4) totals[r] += sums[2] + sums[3];
  }
  for (; column < products.columns; ++column) {
#pragma GCC unroll 4
    for (u32 r = 0; r < Rows; ++r) totals[r] += Real(row(r)[column]) * products.vector[column];
  }
#pragma GCC unroll 4
  for (u32 r = 0; r < Rows; ++r)
    products.totals[first + r] = products.adds ? products.totals[first + r] + totals[r] : totals[r];
}

// The copy is one that no total can alias.
template <u32 Bytes, class Real, class Weight>
void sum_all_rows(const DotProducts<Real, Weight> products) {
  u32 row = 0;
  for (; row + 4 <= products.rows; row += 4) sum_rows<Bytes, 4>(products, row);
  for (; row < products.rows; ++row) sum_rows<Bytes, 1>(products, row);
}

#ifdef __x86_64__

template <class Products>
[[gnu::target("avx512f"), gnu::flatten]] void sum_with_avx512(const Products& products) {
  sum_all_rows<64>(products);
}

template <class Products>
[[gnu::target("avx2,f16c"), gnu::flatten]] void sum_with_avx2(const Products& products) {
  sum_all_rows<32>(products);
}

#endif

// Every CPU with AVX2 has F16C.
template <class Real, class Weight>
void work_out(const DotProducts<Real, Weight>& products) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return sum_with_avx512(products);
  if (__builtin_cpu_supports("avx2")) return sum_with_avx2(products);
#endif
  sum_all_rows<16>(products);
}

#endif

}  // namespace headrace::detail
