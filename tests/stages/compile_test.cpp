// Tests that NVRTC compiles the basic and signal stages for each kind of team. None of this needs a
// GPU.
#include "support/kernels.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

// One plan has every stage.
void expect_sound_stages(const char* dtype, u32 size, const Settings& team, int architecture) {
  std::vector<Step> steps{{"split", {{"channels", 1}}},
                          {"decimate"},
                          {"baseline", {{"baseline", "first:4"}}},
                          {"fir", {{"taps", "1,2,1"}}},
                          {"convert", {{"to", dtype}}},
                          {"decimate", {{"method", "mean"}}},
                          {"convert", {{"to", dtype}}},
                          {"average"},
                          {"cfd", {{"threshold", 1}}},
                          {"histogram"}};
  for (Step& step : steps) step.settings.insert(team.begin(), team.end());
  const std::string ptx = expect_sound_kernel(row(dtype, size, steps), architecture);
  EXPECT_EQ(ptx.find("fma.rn"), std::string::npos) << "it does not round as a CPU does";
}

TEST(StageKernels, compile_for_warps) { expect_sound_stages("uint8", 64, {{"team", "warp"}}, 90); }
TEST(StageKernels, compile_for_blocks) {
  expect_sound_stages("float64", 1000, {{"team", "block"}}, 75);
}
TEST(StageKernels, compile_for_several_blocks) {
  expect_sound_stages("int32", 60'000, {{"team_size", 3}}, 90);
}

// One plan has every filter that keeps state, and so the code of the others.
void expect_sound_filters(const char* dtype, u32 size, const Settings& team, int architecture) {
  std::vector<Step> steps{{"trapezoid", {{"continuous", true}}},
                          {"convert", {{"pairs", true}}},
                          {"mix", {{"continuous", true}}},
                          {"fir", {{"taps", "1,2,1"}, {"continuous", true}}},
                          {"iir", {{"sos", "1,0,0,1,-0.5,0"}, {"continuous", true}}},
                          {"iir", {{"sos", "1,0,0,1,-0.5,0"}, {"along", "records"}}},
                          {"interpolate", {{"positions", "0,0.5,1"}}},
                          {"average"},
                          {"decimate", {{"method", "mean"}, {"continuous", true}}},
                          {"formula", {{"formula", "abs(z)"}}},
                          {"peaks", {{"wlen", 9}, {"continuous", true}}}};
  for (Step& step : steps) step.settings.insert(team.begin(), team.end());
  expect_sound_kernel(row(dtype, size, steps), architecture);
}

TEST(StageKernels, filters_compile_for_warps) {
  expect_sound_filters("float64", 64, {{"team", "warp"}}, 75);
}
TEST(StageKernels, filters_compile_for_several_blocks) {
  expect_sound_filters("int16", 60'000, {{"team_size", 3}}, 90);
}

TEST(StageKernels, spectra_compile_in_one_block_and_in_several) {
  const Step long_fir{"fir", {{"taps", Numbers(3000, 1.0)}, {"continuous", true}}};
  expect_sound_kernel(row("int16", 8192,
                          {{"convert", {{"pairs", true}}},
                           {"taper"},
                           {"fft", {{"output", "power"}}},
                           {"correlate", {{"template", "1,2"}, {"mode", "same"}}},
                           {"channelize", {{"channels", 8}, {"continuous", true}}},
                           {"fft", {{"inverse", true}, {"length", 8}, {"axes", 2}}}}),
                      75);
  expect_sound_kernel(row("float64", 50'021, {long_fir, {"fft"}}), 90);
}

TEST(StageKernels, one_searches_whole_records_of_any_length) {
  const auto ptx = [](u32 size) {
    return detail::ptx_of(plan_for_gpu(row("int16", size, {{"peaks"}})), 90);
  };
  EXPECT_EQ(ptx(8), ptx(1'000'000));
}

TEST(StageKernels, stages_that_are_alike_share_their_code) {
  const auto ptx_bytes = [](u32 stages) {
    const std::vector<Step> steps(stages, {"fir", {{"taps", "1,2,1"}}, {.fuse = false}});
    return detail::ptx_of(plan_for_gpu(row("float32", 1000, steps)), 90).size();
  };
  EXPECT_LT(ptx_bytes(40), ptx_bytes(4) * 5 / 4);
}

}  // namespace
}  // namespace headrace::test
