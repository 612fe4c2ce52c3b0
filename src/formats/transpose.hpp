// Moves samples of 1, 2, 4, 8 or 16 bytes between rows and columns.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {

template <class Byte>
struct StridedRows {
  Byte* first;
  u64 stride;  // in bytes
};

// `from` has these rows and columns. The two do not overlap.
void transpose(StridedRows<const u8> from, u64 rows, u64 columns, u64 sample_bytes,
               StridedRows<u8> to);

// Takes every `stride`th sample.
void copy_strided(u8* to, const u8* from, u64 count, u64 stride, u64 sample_bytes);

// Takes a sample from each in turn.
void interleave(u8* to, const u8* first, const u8* second, u64 count, u64 sample_bytes);

}  // namespace headrace::detail
