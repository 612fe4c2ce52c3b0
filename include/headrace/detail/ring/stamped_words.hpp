// Stamped words: seven bytes of data under one byte, the stamp, that names the ring's lap. A word
// is loaded whole, so a reader that sees the stamp holds the data. Each word proves only its own
// arrival, which is why they need no ordering and the writer no fence.
//
// Every word of a message is written on every lap. A word therefore holds this lap's stamp or the
// last one's, and the stamp may wrap.
#pragma once

#include <headrace/detail/platform/atomics.hpp>
#include <headrace/detail/platform/gpu_intrinsics.hpp>
#include <headrace/detail/platform/prefetch.hpp>

namespace headrace::detail {

inline constexpr u32 word_payload = 7;
inline constexpr u32 row_words = 8;  // one CPU cache line
inline constexpr u32 row_payload = row_words * word_payload;

// The longest head that a GPU reads: one word for each thread of a small block.
inline constexpr u32 max_head_words = 128;

// Packing reads, and unpacking writes, up to this far past a message's end.
inline constexpr u32 message_slack = 64;

inline constexpr u64 payload_mask = (u64{1} << 56) - 1;

HEADRACE_FN constexpr u64 words_for(u64 bytes) {
  return divide_up<u64>(bytes, row_payload) * row_words;
}

// The top bit keeps fresh memory from matching any lap.
HEADRACE_FN constexpr u64 stamp_of(u64 lap) { return (lap | 0x80) << 56; }

HEADRACE_FN constexpr bool has_stamp(u64 word, u64 stamp) {
  return (word & ~payload_mask) == stamp;
}

// Word number `index` of `message`, which is aligned to 8 bytes.
template <class Index>
HEADRACE_FN u64 pack(const u8* message, Index index, u64 stamp) {
  const Index offset = index * word_payload;
  u64 bytes = 0;
  if constexpr (gpu_code) {
    const u64* pair = reinterpret_cast<const u64*>(message) + offset / 8;
    const u32 shift = offset % 8 * 8;
    bytes = pair[0] >> shift | pair[1] << 1 << (63 - shift);
  } else {
    copy_memory(&bytes, message + offset, sizeof bytes);
  }
  return (bytes & payload_mask) | stamp;
}

// Sends `count` words of `message`. Each GPU thread's words lie whole rows apart, and it packs
// several at once.
template <class Unit>
HEADRACE_FN void send_words(Unit unit, u64* words, const u8* message, u32 count, u64 stamp) {
  constexpr u32 batch = gpu_code ? 4 : 1;
  const u32 apart = unit.size() / row_words * row_payload;
  HEADRACE_ROLLED
  for (u32 first = unit.rank(); first < count; first += batch * unit.size()) {
    u64 packed[batch];
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) {
      packed[k] = pack(message + (first + k * unit.size() < count ? k * apart : 0), first, stamp);
    }
    HEADRACE_UNROLL
    for (u32 k = 0; k < batch; ++k) {
      if (first + k * unit.size() < count)
        store_after_fence(words + first + k * unit.size(), packed[k]);
    }
  }
}

// For the GPU: loads word `i` of `count`. Past the last it gives the stamp with no data.
HEADRACE_FN u64 load_word(const u64* words, u32 i, u32 count, u64 stamp, bool acquire) {
  if (i >= count) return stamp;
  return acquire ? load_acquire<Scope::system>(words + i) : load_before_fence(words + i);
}

// Strips the stamp off word `i` and stores its data in `message`. A whole warp calls this with
// consecutive words: a row's eight threads hold seven aligned 8-byte pieces between them.
HEADRACE_FN void unpack(u8* message, u32 i, u32 count, u64 word) {
  const u32 column = i % row_words;
  const u64 next = gpu::shuffle_down(word);
  const u64 piece = (word & payload_mask) >> 8 * column | next << (56 - 8 * column);
  if (i < count && column < word_payload)
    reinterpret_cast<u64*>(message)[i - i / row_words] = piece;
}

// The next two are for the CPU, where a row takes twice as long unless its loop is unrolled.
HEADRACE_FN void send_row(u64* words, const u8* message, u64 stamp) {
  HEADRACE_UNROLL_8_ON_CPU
  for (u64 i = 0; i < row_words; ++i) store_after_fence(words + i, pack(message, i, stamp));
}

// True if all `count` words bear the stamp. Their data is then at `to`.
HEADRACE_FN bool receive_row(const u64* words, u32 count, u64 stamp, u8* to) {
  u64 differences = 0;
  HEADRACE_UNROLL_8_ON_CPU
  for (u64 i = 0; i < count; ++i) {
    const u64 word = load_before_fence(words + i);
    differences |= word ^ stamp;
    copy_memory(to + i * word_payload, &word, sizeof word);
  }
  return differences <= payload_mask;
}

// Polls `count` words once. True if all bear the stamp; the unit then finds their data in
// `message`. With `acquire`, it also sees what was written before them.
template <class Unit>
HEADRACE_FN bool receive(Unit unit, const u64* words, u32 count, u64 stamp, u8* message,
                         [[maybe_unused]] bool acquire) {
  if constexpr (gpu_code) {
    bool missing = false;
    HEADRACE_ROLLED
    for (u32 first = 0; first < count; first += unit.size()) {
      const u64 word = load_word(words, first + unit.rank(), count, stamp, acquire);
      missing |= !has_stamp(word, stamp);
      unpack(message, first + unit.rank(), count, word);
    }
    return unit.sync_all(!missing);
  } else {
    static_assert(unit.size() == 1);
    const bool is_long = count > max_head_words;
    if (is_long && !has_stamp(load_relaxed<Scope::system>(words), stamp)) return false;
    // Each line that another processor has written is a cache miss, so several are on their way.
    constexpr u32 ahead = 12 * row_words;
    for (u32 i = row_words; i < lesser(count, ahead); i += row_words) prefetch_to_read(words + i);
    // Waiting briefly for the rest of a long message costs less than reading its start again.
    for (u32 first = 0, retries = is_long ? 64 : 0; first < count;) {
      if (first + ahead < count) prefetch_to_read(words + first + ahead);
      u8* to = message + u64{first} * word_payload;
      if (count - first >= row_words ? receive_row(words + first, row_words, stamp, to)
                                     : receive_row(words + first, count - first, stamp, to)) {
        first += row_words;
      } else if (retries-- == 0) {
        return false;
      }
    }
    return true;
  }
}

}  // namespace headrace::detail
