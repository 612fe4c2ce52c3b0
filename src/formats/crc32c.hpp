// The checksum that recordings use.
#pragma once

#include <cstddef>
#include <headrace/detail/platform/arithmetic.hpp>
#include <span>

namespace headrace::detail {

// The CRC of iSCSI and ext4. It is chosen since x86 has an instruction for it.
u32 crc32c(std::span<const std::byte> bytes);

}  // namespace headrace::detail
