// Compiles a hot loop for the widest vectors that the CPU turns out to have.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace {

#if defined(__x86_64__) && !defined(__CUDACC__) && !defined(__AVX2__)

namespace detail {

// `flatten` draws all that the loop calls into this function, and so under its instruction set. No
// store can overlap the captures of its own copy, so they stay in registers.
template <class Loop>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]] void with_avx2(Loop loop) {
  loop();
}

}  // namespace detail

// Calls `loop()`. Keep it small: it is compiled once for each instruction set.
template <class Loop>
void vectorised(Loop loop) {
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    detail::with_avx2(loop);
  } else {
    loop();
  }
}

#else

template <class Loop>
HEADRACE_FN void vectorised(Loop loop) {
  loop();
}

#endif

}  // namespace headrace
