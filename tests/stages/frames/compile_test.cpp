// Tests that NVRTC compiles the frame stages for each kind of team. None of this needs a GPU.
#include "reference.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

// Every stage that makes a frame, with pixels of this type, and then `last`.
Pipeline frames_into(Step last, const char* dtype, u32 side, const Settings& placement) {
  std::vector<Step> steps{{"unpack", {{"width", side}, {"height", side}}},
                          {"convert", {{"to", dtype}}},
                          {"roi", {{"x", 2}}},
                          {"bad_pixels", {{"pixels", "1,1"}}},
                          {"correct", {{"dark", filled({side, side - 2}, 1).value()}}},
                          {"convolve", {{"kernel", filled({3, 3}, 1).value()}}},
                          {"binning", {{"width", 2}}},
                          {"threshold"},
                          std::move(last)};
  for (Step& step : steps) step.settings = with(step.settings, placement);
  return row("uint8", side * side, steps);
}

TEST(FrameKernels, compile_for_warps) {
  const Step windows{"centroid", {{"windows", "0,0,2,2"}}};
  expect_sound_kernel(frames_into(windows, "int8", 8, {{"team", "warp"}}), 90);
}

TEST(FrameKernels, compile_for_lanes) {
  expect_sound_kernel(frames_into({"centroid"}, "uint16", 256, {}), 75);
}

TEST(FrameKernels, compile_for_several_blocks) {
  const Step slopes{"slopes", {{"windows", "0,0,2,2"}}};
  expect_sound_kernel(frames_into(slopes, "int32", 256, {{"team_size", 3}}), 90);
}

TEST(FrameKernels, spots_and_fluxes_compile) {
  const std::vector<Step> steps{{"spots", {{"team_size", 3}}}, {"flux", {{"windows", "0,0,5,5"}}}};
  expect_sound_kernel(fan("uint16", Shape{64, 64}, steps), 75);
}

}  // namespace
}  // namespace headrace::test
