// Allocates pages with `mmap`, and implements `TeamMemory` for the heap.
#include "base/memory.hpp"

#include <sys/mman.h>

#include <cstring>
#include <headrace/detail/platform/atomics.hpp>
#include <headrace/error.hpp>
#include <string>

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

void TeamMemory::write(void* to, const void* from, u64 bytes) const {
  std::memcpy(to, from, bytes);
}

void TeamMemory::read(void* to, const void* from, u64 bytes) const { std::memcpy(to, from, bytes); }

void TeamMemory::write_word(u64* to, u64 value) const { store_release(to, value); }

}  // namespace headrace::detail
