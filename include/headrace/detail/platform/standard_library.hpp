// The part of the standard library that a stage may use, with one meaning on both processors.
// NVRTC has no standard header, and is given this file in place of each.
#pragma once

#include <headrace/detail/platform/standard_math.hpp>

// Starts a namespace that a user's header is put in. An overload that the header gives one of these
// functions then joins the others, as it would in the global namespace, and does not hide them.
#define HEADRACE_USE_GLOBAL(name) using ::name;
#define HEADRACE_USE_GLOBAL_FUNCTIONS         \
  HEADRACE_MATH_OF_REALS(HEADRACE_USE_GLOBAL) \
  HEADRACE_MATH_OF_PARTS(HEADRACE_USE_GLOBAL) \
  HEADRACE_MATH_OTHERS(HEADRACE_USE_GLOBAL) HEADRACE_CUDA_OVERLOADS(HEADRACE_USE_GLOBAL)

#ifdef __CUDACC_RTC__
// clang-format off
#define HEADRACE_CUDA_OVERLOADS(EACH)                                                            \
  EACH(min) EACH(max) EACH(fminf) EACH(fmaxf) EACH(atomicAdd) EACH(atomicSub) EACH(atomicMin)    \
  EACH(atomicMax) EACH(atomicExch) EACH(atomicCAS) EACH(__shfl_sync) EACH(__shfl_up_sync)        \
  EACH(__shfl_down_sync) EACH(__shfl_xor_sync)
// clang-format on
#else
#define HEADRACE_CUDA_OVERLOADS(EACH)
#endif

#ifndef __CUDACC_RTC__
#include <cfloat>
#include <climits>
#include <cstddef>
#include <cstdint>
#include <limits>
#else
// clang-format off
#define HEADRACE_INTEGERS(name, Type) \
  using name##_t = signed Type;       \
  using u##name##_t = unsigned Type;  \
  namespace std { using ::name##_t, ::u##name##_t; }

// As glibc has them.
HEADRACE_INTEGERS(int8, char) HEADRACE_INTEGERS(int_least8, char) HEADRACE_INTEGERS(int_fast8, char)
HEADRACE_INTEGERS(int16, short) HEADRACE_INTEGERS(int_least16, short) HEADRACE_INTEGERS(int_fast16, long)
HEADRACE_INTEGERS(int32, int) HEADRACE_INTEGERS(int_least32, int) HEADRACE_INTEGERS(int_fast32, long)
HEADRACE_INTEGERS(int64, long) HEADRACE_INTEGERS(int_least64, long) HEADRACE_INTEGERS(int_fast64, long)
HEADRACE_INTEGERS(intptr, long) HEADRACE_INTEGERS(intmax, long)
// clang-format on

#define INT8_MIN (-127 - 1)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32767 - 1)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295U
#define INT64_MIN (-9223372036854775807L - 1)
#define INT64_MAX 9223372036854775807L
#define UINT64_MAX 18446744073709551615UL
#define INT_LEAST8_MIN INT8_MIN
#define INT_LEAST8_MAX INT8_MAX
#define UINT_LEAST8_MAX UINT8_MAX
#define INT_LEAST16_MIN INT16_MIN
#define INT_LEAST16_MAX INT16_MAX
#define UINT_LEAST16_MAX UINT16_MAX
#define INT_LEAST32_MIN INT32_MIN
#define INT_LEAST32_MAX INT32_MAX
#define UINT_LEAST32_MAX UINT32_MAX
#define INT_LEAST64_MIN INT64_MIN
#define INT_LEAST64_MAX INT64_MAX
#define UINT_LEAST64_MAX UINT64_MAX
#define INT_FAST8_MIN INT8_MIN
#define INT_FAST8_MAX INT8_MAX
#define UINT_FAST8_MAX UINT8_MAX
#define INT_FAST16_MIN INT64_MIN
#define INT_FAST16_MAX INT64_MAX
#define UINT_FAST16_MAX UINT64_MAX
#define INT_FAST32_MIN INT64_MIN
#define INT_FAST32_MAX INT64_MAX
#define UINT_FAST32_MAX UINT64_MAX
#define INT_FAST64_MIN INT64_MIN
#define INT_FAST64_MAX INT64_MAX
#define UINT_FAST64_MAX UINT64_MAX
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX

#define CHAR_BIT 8
#define SCHAR_MIN INT8_MIN
#define SCHAR_MAX INT8_MAX
#define UCHAR_MAX UINT8_MAX
#define SHRT_MIN INT16_MIN
#define SHRT_MAX INT16_MAX
#define USHRT_MAX UINT16_MAX
#define INT_MIN INT32_MIN
#define INT_MAX INT32_MAX
#define UINT_MAX UINT32_MAX
#define LONG_MIN INT64_MIN
#define LONG_MAX INT64_MAX
#define ULONG_MAX UINT64_MAX
#define LLONG_MIN (-9223372036854775807LL - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#define FLT_MIN 0x1p-126F
#define FLT_MAX 0x1.fffffep127F
#define FLT_EPSILON 0x1p-23F
#define DBL_MIN 0x1p-1022
#define DBL_MAX 0x1.fffffffffffffp1023
#define DBL_EPSILON 0x1p-52

#define INT8_C(x) x
#define UINT8_C(x) x
#define INT16_C(x) x
#define UINT16_C(x) x
#define INT32_C(x) x
#define UINT32_C(x) x##U
#define INT64_C(x) x##L
#define UINT64_C(x) x##UL
#define INTMAX_C(x) x##L
#define UINTMAX_C(x) x##UL

    // A CPU's <cmath> brings these with it.
    namespace std {

  using ::size_t, ::ptrdiff_t;

  template <class T>
  HEADRACE_FN constexpr const T& min(const T& a, const T& b) {
    return b < a ? b : a;
  }

  template <class T>
  HEADRACE_FN constexpr const T& max(const T& a, const T& b) {
    return a < b ? b : a;
  }

  template <class T>
  struct numeric_limits;

  template <headrace::Number T>
  struct numeric_limits<T> {
    static constexpr bool is_integer = T(0.5) != 0.5;
    static constexpr bool is_signed = T(-1) < T(0);
    static constexpr bool has_infinity = !is_integer;
    static constexpr bool has_quiet_NaN = !is_integer;
    static constexpr int digits = !is_integer    ? (sizeof(T) == 4 ? 24 : 53)
                                  : T(2) == T(1) ? 1
                                                 : 8 * int{sizeof(T)} - is_signed;

    static constexpr T max() {
      return of(~0UL >> (64 - digits), 0x1.fffffep127F, 0x1.fffffffffffffp1023);
    }
    static constexpr T min() {
      return of(is_signed ? ~0UL << digits % 64 : 0, 0x1p-126F, 0x1p-1022);
    }
    static constexpr T lowest() { return is_integer ? min() : T(-max()); }
    static constexpr T epsilon() { return of(0, 0x1p-23F, 0x1p-52); }
    static constexpr T denorm_min() { return of(0, 0x1p-149F, 0x1p-1074); }
    static constexpr T infinity() { return of(0, INFINITY, HUGE_VAL); }
    static constexpr T quiet_NaN() { return of(0, NAN, NAN); }

   private:
    static constexpr T of(unsigned long integer, float narrow, double wide) {
      if constexpr (is_integer) {
        return T(integer);
      } else if constexpr (sizeof(T) == 4) {
        return narrow;
      } else {
        return wide;
      }
    }
  };

}  // namespace std
#endif
