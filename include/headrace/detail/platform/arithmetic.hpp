// Types and arithmetic for code that g++, nvcc and NVRTC all compile. NVRTC has no standard
// headers, so nothing under detail/ or stages/ includes one on the GPU.
#pragma once

// Marks a function for both processors. Only nvcc needs it: NVRTC and g++ take plain functions.
#if defined(__CUDACC_RTC__)
#define HEADRACE_FN __device__ __forceinline__
#elif defined(__CUDACC__)
#define HEADRACE_FN __host__ __device__ __forceinline__
#else
#define HEADRACE_FN inline
#endif

// On the GPU, the first unrolls a loop, so that an array which it indexes can stay in registers.
// The second keeps one that seldom turns twice short.
#ifdef __CUDA_ARCH__
#define HEADRACE_UNROLL _Pragma("unroll")
#define HEADRACE_ROLLED _Pragma("unroll 1")
#else
#define HEADRACE_UNROLL
#define HEADRACE_ROLLED
#endif

namespace headrace {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long;
using u64 = unsigned long;
static_assert(sizeof(u64) == 8, "Headrace needs a 64-bit Linux target");

// NVRTC has no `__builtin_bit_cast` before 12.3, and there this gives no constant expression.
template <class To, class From>
HEADRACE_FN constexpr To bit_cast(From from) {
#if defined(__CUDACC_RTC__) && __CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ < 3
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
#else
  return __builtin_bit_cast(To, from);
#endif
}

namespace detail {
#ifdef __CUDA_ARCH__
inline constexpr bool gpu_code = true;
#else
inline constexpr bool gpu_code = false;
#endif

template <bool first, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};

}  // namespace detail

#ifdef __CUDACC_RTC__
inline constexpr double infinity = __INFINITY__;
inline constexpr double not_a_number = __NAN__;
#else
inline constexpr double infinity = __builtin_bit_cast(double, u64{0x7ff0} << 48);
inline constexpr double not_a_number = __builtin_bit_cast(double, u64{0x7ff8} << 48);
#endif

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;
template <class T>
inline constexpr bool is_float = is_same<T, float> || is_same<T, double>;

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
