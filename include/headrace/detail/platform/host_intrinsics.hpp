// The CPU's instructions that only the library's host code uses, each with a plain fallback.
#pragma once

#include <cstring>
#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/detail/platform/atomics.hpp>
#include <span>

#ifdef __x86_64__
#include <emmintrin.h>
#endif

namespace headrace::detail {

// Copies past the cache: a GPU reads a record twice as fast from memory as from the writing core.
// Other threads may rely on the copy after `fence_streamed_copies`.
inline void copy_streamed(u8* to, const u8* from, u64 bytes) {
  u64 done = 0;
#ifdef __x86_64__
  constexpr u64 step = sizeof(__m128i);
  done = lesser(bytes, -reinterpret_cast<u64>(to) % step);
  std::memcpy(to, from, done);
  for (; done + step <= bytes; done += step) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
#endif
  std::memcpy(to + done, from + done, bytes - done);
}

// The same for words that a reader may be polling, each of which arrives whole.
inline void store_streamed(u64* words, std::span<const u64> values) {
  for (const u64 value : values) {
#ifdef __x86_64__
    _mm_stream_si64(reinterpret_cast<long long*>(words++), static_cast<long long>(value));
#else
    store_after_fence(words++, value);
#endif
  }
}

inline void fence_streamed_copies() {
#ifdef __x86_64__
  _mm_sfence();
#endif
}

// Moves a cache line from this core's own cache to the shared one, where the bus reads it sooner.
// CPUs that lack the instruction ignore it.
inline void demote_line([[maybe_unused]] const u64* word) {
#ifdef __x86_64__
  asm volatile("cldemote %0" ::"m"(*word) : "memory");
#endif
}

#ifdef __x86_64__
inline bool has_crc32c_instruction() { return __builtin_cpu_supports("sse4.2"); }

// Takes the whole 8-byte words of `bytes` into a CRC-32C, and leaves the rest there.
[[gnu::target("sse4.2")]] inline u32 crc32c_of_words(u64 crc, std::span<const std::byte>& bytes) {
  std::span rest = bytes;
  for (u64 word = 0; rest.size() >= sizeof word; rest = rest.subspan(sizeof word)) {
    std::memcpy(&word, rest.data(), sizeof word);
    crc = __builtin_ia32_crc32di(crc, word);
  }
  bytes = rest;
  return u32(crc);
}
#else
inline bool has_crc32c_instruction() { return false; }
inline u32 crc32c_of_words(u64 crc, std::span<const std::byte>& /*bytes*/) { return u32(crc); }
#endif

}  // namespace headrace::detail
