// Plans and compiles for a GPU, without one.
#pragma once

#include <gmock/gmock.h>

#include "api/assemble.hpp"
#include "backend/backend_selection.hpp"
#include "backend/cuda/compiler.hpp"

namespace headrace::test {

inline detail::Plan plan_for_gpu(const Pipeline& pipeline) {
  return detail::make_plan(detail::assemble(detail::GraphAccess::of(pipeline)).checked,
                           {{}, {{detail::gpu_capacity({})}}}, true);
}

// The kernel synchronises by acquire alone. Returns its PTX. This needs NVRTC.
inline std::string expect_sound_kernel(const Pipeline& pipeline, int architecture) {
  std::string ptx = detail::ptx_of(plan_for_gpu(pipeline), architecture);
  const auto has = [&](const char* text) { return ptx.find(text) != std::string::npos; };
  EXPECT_TRUE(has("ld.acquire.sys"));
  for (const char* banned : {".volatile", "ld.global.nc"}) {
    EXPECT_FALSE(has(banned)) << banned;
  }
  EXPECT_FALSE(testing::Value(ptx, testing::ContainsRegex("(atom|red)[a-z.]*\\.sys")));
  return ptx;
}

}  // namespace headrace::test
