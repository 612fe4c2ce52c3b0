// Loops over samples that lie a fixed distance apart.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::detail {

template <u32 value>
struct Constant {
  HEADRACE_FN constexpr operator u32() const { return value; }
};

// Calls `loop(stride)`. A CPU has vector code only for a stride that the compiler knows, so the
// commonest come as constants. They go to a copy of the loop, whose captures no output can overlap.
template <class Loop>
HEADRACE_FN void with_stride(u32 stride, Loop loop) {
  if constexpr (!gpu_code) {
    if (stride == 2) return vectorised([&] { Loop{loop}(Constant<2>{}); });
    if (stride == 4) return vectorised([&] { Loop{loop}(Constant<4>{}); });
  }
  loop(stride);
}

// Fills `out` with `from[0]`, `from[stride]`, and so on.
template <class Team, class Sample>
HEADRACE_FN void pick_every(Team team, u32 stride, const Sample* from, Out<Sample> out) {
  with_stride(stride, [team, from, to = out.data(), size = out.size()](auto step) {
    copy_each(team, to, size, [=](u64 i) { return from[i * step]; });
  });
}

}  // namespace headrace::detail
