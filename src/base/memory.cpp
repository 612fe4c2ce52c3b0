// Allocates pages with `mmap`, and implements `TeamMemory` for the heap.
#include "base/memory.hpp"

#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <headrace/detail/platform/atomics.hpp>
#include <headrace/error.hpp>
#include <string>

#include "base/text.hpp"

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

// The heap reuses what was freed, where `mmap` would give fresh pages each time.
Memory allocate_array(u64 bytes) {
  constexpr u64 huge_page = u64{2} << 20;
  const u64 size = round_up(greater<u64>(bytes, 1), array_alignment);
  auto* first = static_cast<u8*>(std::aligned_alloc(array_alignment, size));
  if (first == nullptr) {
    throw Error("cannot allocate " + bytes_text(bytes) + " for an array; give a smaller one");
  }
  if (size >= 2 * huge_page) {
    const u64 lead = round_up(bit_cast<u64>(first), huge_page) - bit_cast<u64>(first);
    madvise(first + lead, (size - lead) / huge_page * huge_page, MADV_HUGEPAGE);
  }
  return {first, [](u8* owned) { std::free(owned); }};
}

void TeamMemory::write(void* to, const void* from, u64 bytes) const {
  std::memcpy(to, from, bytes);
}

void TeamMemory::read(void* to, const void* from, u64 bytes) const { std::memcpy(to, from, bytes); }

void TeamMemory::write_word(u64* to, u64 value) const { store_release(to, value); }

}  // namespace headrace::detail
