#include "base/memory.hpp"

#include <sys/mman.h>

#include <cstring>
#include <headrace/detail/platform/atomics.hpp>
#include <headrace/error.hpp>
#include <string>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace headrace::detail {
namespace {

Memory map_pages(u64 bytes, int flags) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
  if (pages == MAP_FAILED) {
    throw Error("cannot allocate " + std::to_string(bytes >> 20) +
                " MiB; use shorter records or ranges, or a shallower ring");
  }
  return {static_cast<u8*>(pages), [bytes](u8* first) { munmap(first, bytes); }};
}

}  // namespace

Memory reserve_pages(u64 bytes) { return map_pages(bytes, MAP_NORESERVE); }

Memory allocate_pages(u64 bytes) {
  Memory memory = map_pages(bytes, 0);
  madvise(memory.get(), bytes, MADV_HUGEPAGE);
  std::memset(memory.get(), 0, bytes);
  return memory;
}

void Space::write(void* to, const void* from, u64 bytes) const { std::memcpy(to, from, bytes); }

void Space::read(void* to, const void* from, u64 bytes) const { std::memcpy(to, from, bytes); }

void Space::write_word(u64* to, u64 value) const { store_release(to, value); }

void copy_streamed(u8* to, const u8* from, u64 bytes) {
  u64 done = 0;
#ifdef __SSE2__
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

void store_streamed(u64* words, std::span<const u64> values) {
  for (const u64 value : values) {
#ifdef __x86_64__
    _mm_stream_si64(reinterpret_cast<long long*>(words++), static_cast<long long>(value));
#else
    store_after_fence(words++, value);
#endif
  }
}

void fence_streamed_copies() {
#ifdef __SSE2__
  _mm_sfence();
#endif
}

}  // namespace headrace::detail
