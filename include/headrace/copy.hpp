// `parallel_copy`: copies a large record or result faster than one core can.
#pragma once

#include <cstddef>
#include <span>

namespace headrace {

// Like `memcpy`, but idle cores share a large copy, as they do in `Writer::push`. It returns once
// the copy is whole. Any thread may call it.
void parallel_copy(std::span<const std::byte> from, std::byte* to) noexcept;

}  // namespace headrace
