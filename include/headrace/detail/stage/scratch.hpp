#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace {

namespace detail {
// Thrown on the CPU when a stage takes more than its `scratch_bytes` declared.
struct ScratchOverrun {};
}  // namespace detail

// Working memory that the whole team shares, and that lasts for one call. All members take the same
// amounts in the same order. Small pieces come from a block's shared memory while that lasts.
class Scratch {
 public:
  // With `near_only`, the compiler can tell that every piece is shared memory.
  HEADRACE_FN Scratch(u8* near, u32 near_bytes, u8* far, u64 far_bytes, bool near_only)
      : near_(near),
        near_bytes_(near_bytes),
        far_(far),
        far_bytes_(far_bytes),
        near_only_(near_only) {}

  // What `take<T>(count)` uses up, for a stage's `scratch_bytes`.
  template <class T>
  HEADRACE_FN static constexpr u64 bytes(u64 count) {
    return round_up<u64>(count * sizeof(T), 16);
  }

  template <class T>
  HEADRACE_FN T* take(u64 count) {
    const u64 wanted = bytes<T>(count);
    u8* piece = near_;
    if (near_only_ || wanted <= near_bytes_) {
      near_ += wanted;
      near_bytes_ -= u32(wanted);
    } else {
      if (wanted > far_bytes_) overrun();
      piece = far_;
      far_ += wanted;
      far_bytes_ -= wanted;
    }
    return reinterpret_cast<T*>(piece);
  }

  // What is left of it that other blocks can reach too.
  HEADRACE_FN Scratch far_part() const { return {far_, 0, far_, far_bytes_, false}; }

  // Gives up what its `far_part` has taken since.
  HEADRACE_FN void follow(const Scratch& part) {
    far_ = part.far_;
    far_bytes_ = part.far_bytes_;
  }

 private:
  HEADRACE_FN static void overrun() {
#ifdef __CUDA_ARCH__
    __trap();
#else
    throw detail::ScratchOverrun{};
#endif
  }

  u8* near_;
  u32 near_bytes_;
  u8* far_;
  u64 far_bytes_;
  bool near_only_;
};

}  // namespace headrace
