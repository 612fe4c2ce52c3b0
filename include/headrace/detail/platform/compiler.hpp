// Lets g++, nvcc and NVRTC compile the same text. NVRTC has no standard headers, so code that runs
// on the GPU includes none. Code outside this folder tells the processors apart by `gpu_code`.
#pragma once

// Marks a function for both processors. Only nvcc needs it: NVRTC and g++ take plain functions.
#if defined(__CUDACC_RTC__)
#define HEADRACE_FN __device__ __forceinline__
#elif defined(__CUDACC__)
#define HEADRACE_FN __host__ __device__ __forceinline__
#else
#define HEADRACE_FN inline
#endif

// The same for a long function that is called seldom, or from many places. NVRTC would take much
// longer to compile a copy at each.
#ifdef __CUDACC_RTC__
#define HEADRACE_CALLED __device__ __noinline__
#else
#define HEADRACE_CALLED HEADRACE_FN
#endif

// These act only on the GPU. The first unrolls a loop, so that an array which it indexes can stay
// in registers. The second forbids unrolling, which keeps the code short where a loop seldom runs
// twice. The third promises the optimiser that a condition holds.
#ifdef __CUDA_ARCH__
#define HEADRACE_UNROLL _Pragma("unroll")
#define HEADRACE_ROLLED _Pragma("unroll 1")
#define HEADRACE_ASSUME(condition) __builtin_assume(condition)
#else
#define HEADRACE_UNROLL
#define HEADRACE_ROLLED
#define HEADRACE_ASSUME(condition) (void)0
#endif

// For a loop of atomic accesses on the CPU, which g++ never unrolls by itself.
#ifdef __CUDACC__
#define HEADRACE_UNROLL_8_ON_CPU
#else
#define HEADRACE_UNROLL_8_ON_CPU _Pragma("GCC unroll 8")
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

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;
template <class T>
inline constexpr bool is_float = is_same<T, float> || is_same<T, double>;

template <class T>
concept Number = !__is_class(T) && !__is_enum(T) && requires(T x) { x * x; };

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

// True while compiling for the GPU.
#ifdef __CUDA_ARCH__
inline constexpr bool gpu_code = true;
#else
inline constexpr bool gpu_code = false;
#endif

// As `std::conditional`.
template <bool first, class A, class B>
struct Choose {
  using Type = A;
};
template <class A, class B>
struct Choose<false, A, B> {
  using Type = B;
};

// As `std::memcpy`.
HEADRACE_FN void copy_memory(void* to, const void* from, u64 bytes) {
#ifdef __CUDACC_RTC__
  memcpy(to, from, bytes);
#else
  __builtin_memcpy(to, from, bytes);
#endif
}

}  // namespace detail
}  // namespace headrace
