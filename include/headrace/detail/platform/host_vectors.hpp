// The CPU's widest vectors, for loops that a compiler would not find by itself.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

// It is wrapped in a struct and never passed by value, since that depends on the instruction set.
template <class Real, u32 Bytes>
struct Simd {
  using Index = Choose<sizeof(Real) == 4, i32, i64>::Type;
  using Values [[gnu::vector_size(Bytes)]] = Real;
  using Indices [[gnu::vector_size(Bytes)]] = Index;
  static constexpr u32 width = Bytes / sizeof(Real);

  void load(const Real* from) { copy_memory(&values, from, Bytes); }
  void store(Real* to) const { copy_memory(to, &values, Bytes); }
  void store_first(Real* to, u32 count) const {
    Real all[width];
    store(all);
    copy_memory(to, all, count * sizeof(Real));
  }

  // Element i becomes the one that `order[i]` names.
  void permute(const Index* order) {
#ifdef __clang__
    const Values before = values;
    for (u32 i = 0; i < width; ++i) values[i] = before[order[i]];
#else
    Indices indices;
    copy_memory(&indices, order, Bytes);
    values = __builtin_shuffle(values, indices);
#endif
  }

  // The elements become those at `Places` in `first` followed by `second`.
  template <u64... Places, class Other>
  void pick(const Other& first, const Other& second) {
    values = __builtin_shufflevector(first.values, second.values, Places...);
  }

  Values values;
};

#ifdef __x86_64__

inline u32 widest_vector_bytes() { return __builtin_cpu_supports("avx512f") ? 64 : 32; }

template <class Loop>
[[gnu::target("avx512f"), gnu::flatten]] void with_avx512(Loop& loop) {
  loop.template operator()<64>();
}

template <class Loop>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2_and_fma(Loop& loop) {
  loop.template operator()<32>();
}

// Calls `loop.operator()<Bytes>()`, compiled for vectors of `widest_vector_bytes()`.
template <class Loop>
void with_widest_vectors(Loop loop) {
  if (widest_vector_bytes() == 64) return with_avx512(loop);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return with_avx2_and_fma(loop);
  loop.template operator()<32>();
}

#else

inline u32 widest_vector_bytes() { return 32; }

template <class Loop>
void with_widest_vectors(Loop loop) {
  loop.template operator()<32>();
}

#endif

}  // namespace headrace::detail
