// cfitsio's decoders trust a tile, and follow a damaged one out of its buffer. These walk through a
// tile's codes first, without making pixels.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <span>

namespace headrace::detail {

// Each tells whether the codes give exactly `pixels` pixels and end where the tile does.
bool is_whole_rice(std::span<const u8> tile, u64 pixels, int block_pixels, int pixel_bytes);
bool is_whole_hcompress(std::span<const u8> tile, u64 pixels);
bool is_whole_plio(std::span<const i16> tile, u64 pixels);

}  // namespace headrace::detail
