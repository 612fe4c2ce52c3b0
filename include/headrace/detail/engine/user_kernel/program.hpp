// A user's kernel, as the library sees it.
#pragma once

#include <functional>
#include <headrace/detail/engine/user_kernel/launch_state.hpp>
#include <memory>
#include <vector>

namespace headrace {

// As CUDA's `dim3`.
struct Dimensions {
  u32 x;
  u32 y;
  u32 z;

  constexpr Dimensions(u32 across, u32 down = 1, u32 deep = 1) : x(across), y(down), z(deep) {}
  template <class Dim3>
    requires requires(Dim3 other) { other.z; }
  constexpr Dimensions(Dim3 other) : Dimensions(other.x, other.y, other.z) {}

  // A count past 2^32 is not exact, but stays past it.
  constexpr u64 count() const { return lesser(u64{x} * y, u64{1} << 32) * z; }
};

namespace detail {

struct Program {
  Dimensions blocks;
  Dimensions threads;
  u32 shared_bytes = 0;
  u64 own_bytes = 0;  // of zeroed memory, for each block

  // Empty where there is no code for a GPU. It gives a `CUfunction` of the current context.
  std::function<void*()> find_kernel = {};
  std::vector<void*> arguments = {};  // those after the `LaunchState`
  std::shared_ptr<void> values = {};  // that those point at

  // Empty where there is none for the CPU.
  std::function<void(const LaunchState& launch_state, u32 block)> run_block = {};
};

}  // namespace detail
}  // namespace headrace
