// `Scratch` and `SharedMemory`: bump allocators for a stage's temporary memory.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/detail/platform/leave_stage.hpp>

namespace headrace {

// Working memory that the whole team shares, and that lasts for one call. All members take the same
// amounts in the same order. Small pieces come from a block's shared memory while that lasts.
class Scratch {
 public:
  // With `all_shared`, the compiler can tell that every piece is shared memory.
  HEADRACE_FN Scratch(u8* shared, u32 shared_bytes, u8* global, u64 global_bytes, bool all_shared)
      : shared_(shared),
        shared_bytes_(shared_bytes),
        global_(global),
        global_bytes_(global_bytes),
        all_shared_(all_shared) {}

  // What `take<T>(count)` uses up, for a stage's `scratch_bytes`.
  template <class T>
  HEADRACE_FN static constexpr u64 bytes(u64 count) {
    return round_up<u64>(count * sizeof(T), 16);
  }

  template <class T>
  HEADRACE_FN T* take(u64 count) {
    const u64 wanted = bytes<T>(count);
    u8* piece = shared_;
    if (all_shared_ || wanted <= shared_bytes_) {
      shared_ += wanted;
      shared_bytes_ -= u32(wanted);
    } else {
      if (wanted > global_bytes_) detail::fail_on_scratch_overrun();
      piece = global_;
      global_ += wanted;
      global_bytes_ -= wanted;
    }
    return reinterpret_cast<T*>(piece);
  }

  HEADRACE_FN bool is_all_shared() const { return all_shared_; }

  // The remaining global memory alone, which other blocks can reach too.
  HEADRACE_FN Scratch global_part() const { return {global_, 0, global_, global_bytes_, false}; }

  // `take`, where the piece is known to fit in shared memory.
  HEADRACE_FN u8* take_shared(u32 bytes) {
    shared_bytes_ -= bytes;
    return (shared_ += bytes) - bytes;
  }

  // Takes `bytes` in one piece, as a scratch of its own.
  HEADRACE_FN Scratch piece(u32 bytes) { return {take<u8>(bytes), bytes, nullptr, 0, all_shared_}; }

  // Skips the memory that `part`, a copy from `global_part`, has taken since.
  HEADRACE_FN void follow(const Scratch& part) {
    global_ = part.global_;
    global_bytes_ = part.global_bytes_;
  }

 private:
  u8* shared_;
  u32 shared_bytes_;
  u8* global_;
  u64 global_bytes_;
  bool all_shared_;
};

// The same for memory that each block of a team has to itself. On a GPU it is always shared memory.
class SharedMemory {
 public:
  SharedMemory() = default;
  HEADRACE_FN SharedMemory(u8* memory, u32 bytes) : next_(memory), left_(bytes) {}

  // What `take<T>(count)` uses up, for a stage's `shared_bytes`.
  template <class T>
  HEADRACE_FN static constexpr u64 bytes(u64 count) {
    return Scratch::bytes<T>(count);
  }

  template <class T>
  HEADRACE_FN T* take(u64 count) {
    if (bytes<T>(count) > left_) detail::fail_on_scratch_overrun();
    T* piece = reinterpret_cast<T*>(next_);
    next_ += bytes<T>(count);
    left_ -= u32(bytes<T>(count));
    return piece;
  }

 private:
  u8* next_ = nullptr;
  u32 left_ = 0;
};

}  // namespace headrace
