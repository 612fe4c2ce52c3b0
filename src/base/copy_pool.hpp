// The process's threads that share large copies, since one core moves only a sixth of what a GPU's
// link carries. They start when first needed, spin between the records of a stream, then sleep, and
// end after a silence.
#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <headrace/detail/platform/arithmetic.hpp>
#include <vector>

namespace headrace::detail {

namespace copy_tuning {

// With the caller. Eight fill a PCIe 5 link at best, and each also waits for memory at the start of
// a short piece. HEADRACE_COPY_THREADS overrides this and the count of free cores.
inline constexpr u32 most_threads = 12;
// Handing out pieces and collecting them takes about as long as one core does for 16 KiB.
inline constexpr u64 least_shared_bytes = 128 << 10;
inline constexpr u64 least_piece_bytes = 16 << 10;
// Short enough for a thread that wakes late to get its share.
inline constexpr u64 most_piece_bytes = 128 << 10;
// A shorter copy is over before a sleeping thread arrives, so it wakes one only within a stream.
inline constexpr u64 least_waking_bytes = 1 << 20;
// How long a thread spins for more work. Copies that follow one another sooner are a stream.
inline constexpr std::chrono::nanoseconds spin_time = std::chrono::microseconds(200);
// How often it polls before it yields between polls, in case it shares a core.
inline constexpr u32 spins = 500;
// How long it then sleeps before it ends.
inline constexpr std::chrono::seconds sleep_time{1};

}  // namespace copy_tuning

// Pieces start at multiples of this, so that two threads share no cache line of an aligned target.
inline constexpr u64 piece_alignment = 4096;

// A borrowed function of a piece's first byte and its length.
struct PieceWork {
  void (*call)(const void* function, u64 first, u64 count) noexcept;
  const void* function;
};

void share_pieces(u64 bytes, PieceWork work) noexcept;

// Calls `work(first, count)` for pieces that cover `bytes`, on this thread and on the pool's, and
// returns once all are done. `work` must not throw. Any thread may call it, in a child of `fork`
// too.
template <class Work>
void in_pieces(u64 bytes, const Work& work) noexcept {
  if (bytes < copy_tuning::least_shared_bytes) return work(0, bytes);
  share_pieces(bytes, {[](const void* function, u64 first, u64 count) noexcept {
                         (*static_cast<const Work*>(function))(first, count);
                       },
                       &work});
}

// Calls `work(i)` for each `i` below `count` likewise, where one call moves about `bytes_each`. A
// call that returns false or throws ends the others early, and this then does the same.
template <class Work>
bool all_in_parallel(u64 count, u64 bytes_each, const Work& work) {
  const u64 size = lesser(bytes_each, copy_tuning::most_piece_bytes);
  std::atomic<bool> is_whole = true;
  std::exception_ptr error;
  in_pieces(count * size, [&](u64 first, u64 bytes) noexcept {
    try {
      for (u64 i = divide_up(first, size); is_whole && i * size < first + bytes; ++i) {
        if (!work(i)) is_whole = false;
      }
    } catch (...) {
      if (is_whole.exchange(false)) error = std::current_exception();
    }
  });
  if (error) std::rethrow_exception(error);
  return is_whole;
}

// `copy_streamed`, shared with the pool. The caller's `fence_streamed_copies` covers all of it.
void parallel_copy_streamed(u8* to, const u8* from, u64 bytes) noexcept;

class CopyPool;

// While it lives, the pool leaves a core for each of `threads` that spin, and stays off the cores
// that any of them are `pinned` to. The pool also reads the process's affinity anew.
class ReservedCores {
 public:
  ReservedCores(u32 threads, std::vector<u32> pinned);
  ReservedCores(const ReservedCores&) = delete;
  ReservedCores& operator=(const ReservedCores&) = delete;
  ~ReservedCores();

 private:
  friend class CopyPool;

  CopyPool& pool_;
  u32 threads_;
  std::vector<u32> pinned_;
};

}  // namespace headrace::detail
