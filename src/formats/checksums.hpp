// The CRCs of recordings and of zip archives.
#pragma once

#include <cstddef>
#include <headrace/detail/platform/arithmetic.hpp>
#include <span>

namespace headrace::detail {

// The CRC of iSCSI and ext4, which recordings use since x86 has an instruction for it.
u32 crc32c(std::span<const std::byte> bytes);

// Continues from the CRC of the bytes `before`, as zlib's does at a fifth of the speed.
u32 zip_crc32(u32 before, std::span<const std::byte> bytes);

}  // namespace headrace::detail
