// Transposes in tiles of vectors, and gathers and interleaves in loops that compilers vectorise.
#include "formats/transpose.hpp"

#include <cstring>
#include <headrace/detail/platform/host_vectors.hpp>
#include <headrace/detail/platform/vectorised.hpp>
#include <utility>

namespace headrace::detail {
namespace {

struct TwoWords {
  u64 first;
  u64 second;
};

template <class Use>
void with_word(u64 bytes, Use use) {
  if (bytes == 1) use(u8{});
  if (bytes == 2) use(u16{});
  if (bytes == 4) use(u32{});
  if (bytes == 8) use(u64{});
  if (bytes == 16) use(TwoWords{});
}

template <u64 size>
void gather(u8* __restrict to, const u8* __restrict from, u64 count, u64 stride_bytes) {
  for (u64 i = 0; i < count; ++i) std::memcpy(to + i * size, from + i * stride_bytes, size);
}

// Interleaving the upper half of the rows with the lower half, once for each halving of the side,
// transposes a square of 16 bytes a side. A vector holds a row of each of two squares that lie one
// below the other, and so ends as a longer piece of a row of the result.
template <class Word, std::size_t... places>
void transpose_tile(StridedRows<const u8> from, StridedRows<u8> to,
                    std::index_sequence<places...> /*all*/) {
  constexpr u64 side = 16 / sizeof(Word);
  using Row = Simd<Word, sizeof...(places) * sizeof(Word)>;
  Row rows[side];
#pragma GCC unroll 16
  for (u64 i = 0; i < side; ++i) {
    Simd<Word, 16> first;
    Simd<Word, 16> last;
    std::memcpy(&first.values, from.first + i * from.stride, sizeof first);
    std::memcpy(&last.values, from.first + (i + Row::width - side) * from.stride, sizeof last);
    rows[i].template pick<places...>(first, last);
  }
#pragma GCC unroll 4
  for (u64 left = side; left > 1; left /= 2) {
    Row before[side];
#pragma GCC unroll 16
    for (u64 i = 0; i < side; ++i) before[i].values = rows[i].values;
#pragma GCC unroll 16
    for (u64 i = 0; i < side / 2; ++i) {
      const Row& upper = before[i];
      const Row& lower = before[i + side / 2];
      rows[2 * i]
          .template pick<(places % 2 * Row::width + places / side * side + places % side / 2)...>(
              upper, lower);
      rows[2 * i + 1]
          .template pick<(places % 2 * Row::width + places / side * side +
                          (side + places % side) / 2)...>(upper, lower);
    }
  }
#pragma GCC unroll 16
  for (u64 i = 0; i < side; ++i)
    std::memcpy(to.first + i * to.stride, &rows[i].values, sizeof(Row));
}

template <class Word>
void transpose_words(StridedRows<const u8> from, u64 rows, u64 columns, StridedRows<u8> to) {
  constexpr u64 size = sizeof(Word);
  constexpr u64 side = 16 / size;
  constexpr u64 height = 2 * side;
  const u64 tiled_rows = side > 1 ? rows / height * height : 0;
  const u64 tiled_columns = columns / side * side;
  if constexpr (side > 1) {
    vectorised([=] {
      for (u64 x = 0; x < tiled_columns; x += side) {
        for (u64 y = 0; y < tiled_rows; y += height) {
          transpose_tile<Word>({from.first + y * from.stride + x * size, from.stride},
                               {to.first + x * to.stride + y * size, to.stride},
                               std::make_index_sequence<height>());
        }
      }
    });
  }
  for (u64 x = 0; x < columns; ++x) {
    const u64 y = x < tiled_columns ? tiled_rows : 0;
    if (y == rows) continue;
    gather<size>(to.first + x * to.stride + y * size, from.first + y * from.stride + x * size,
                 rows - y, from.stride);
  }
}

}  // namespace

void transpose(StridedRows<const u8> from, u64 rows, u64 columns, u64 sample_bytes,
               StridedRows<u8> to) {
  with_word(sample_bytes,
            [=]<class Word>(Word /*word*/) { transpose_words<Word>(from, rows, columns, to); });
}

// Only a stride that the compiler knows is vectorised.
void copy_strided(u8* to, const u8* from, u64 count, u64 stride, u64 sample_bytes) {
  with_word(sample_bytes, [=]<class Word>(Word /*word*/) {
    constexpr u64 size = sizeof(Word);
    if (stride != 2) return gather<size>(to, from, count, stride * size);
    vectorised([=] { gather<size>(to, from, count, 2 * size); });
  });
}

void interleave(u8* to, const u8* first, const u8* second, u64 count, u64 sample_bytes) {
  with_word(sample_bytes, [=]<class Word>(Word /*word*/) {
    const auto loop = [](u8* __restrict to, const u8* first, const u8* second, u64 count) {
      constexpr u64 size = sizeof(Word);
      for (u64 i = 0; i < count; ++i) {
        std::memcpy(to + 2 * i * size, first + i * size, size);
        std::memcpy(to + (2 * i + 1) * size, second + i * size, size);
      }
    };
    vectorised([=] { loop(to, first, second, count); });
  });
}

}  // namespace headrace::detail
