// Small arithmetic for code that runs on both processors.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace {

#ifdef __CUDACC_RTC__
inline constexpr double infinity = __INFINITY__;
inline constexpr double not_a_number = __NAN__;
#else
inline constexpr double infinity = __builtin_bit_cast(double, u64{0x7ff0} << 48);
inline constexpr double not_a_number = __builtin_bit_cast(double, u64{0x7ff8} << 48);
#endif

template <class T>
HEADRACE_FN constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
HEADRACE_FN constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

// As `&&`, but with no branch.
template <class... Flags>
HEADRACE_FN constexpr bool all_of(Flags... flags) {
  return (u32{flags} & ...) != 0;
}

HEADRACE_FN constexpr bool is_nan(double x) { return x != x; }

template <class T>
HEADRACE_FN constexpr T divide_up(T count, T by) {
  return (count + by - 1) / by;
}

template <class T>
HEADRACE_FN constexpr T round_up(T count, T to) {
  return divide_up(count, to) * to;
}

// The position of the lowest set bit. `bits` is not 0.
HEADRACE_FN u32 lowest_bit(u32 bits) {
#ifdef __CUDA_ARCH__
  return __clz(__brev(bits));
#else
  return __builtin_ctz(bits);
#endif
}

// The position of the highest set bit. `bits` is not 0.
HEADRACE_FN u32 highest_bit(u32 bits) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(bits);
#else
  return 31 - __builtin_clz(bits);
#endif
}

HEADRACE_FN u32 count_bits(u32 bits) {
#ifdef __CUDA_ARCH__
  return __popc(bits);
#else
  return __builtin_popcount(bits);
#endif
}

}  // namespace headrace
