// A GPU's load of data that will have left the caches before it is read again.
#pragma once

#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

// Loads 16 bytes of global memory. Their line is the first that a cache gives up, so other data
// stays there.
template <class T>
HEADRACE_FN T load_streaming(const T* from) {
  static_assert(sizeof(T) == 16);
#ifdef __CUDA_ARCH__
  u32 words[4];
  asm("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
      : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
      : "l"(__cvta_generic_to_global(from)));
  T value;
  copy_memory(&value, words, sizeof value);
  return value;
#else
  return *from;
#endif
}

}  // namespace headrace::detail
