// Tests how servo loops are planned for a GPU, and the PTX of their kernels. None of this needs a
// GPU.
#include "support/kernels.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

Pipeline loop_with(Shape matrix) {
  return row("float32", matrix.columns,
             {{"matvec", {{"matrix", Value(Numbers(matrix.size(), 1), matrix.columns)}}},
              {"integrator", {{"gain", 0.5}}}});
}

TEST(ServoKernels, a_small_loop_is_one_block_with_its_matrix_and_state_on_chip) {
  const detail::Plan plan = plan_for_gpu(loop_with({64, 64}));
  ASSERT_EQ(plan.units_on(1), 1);
  EXPECT_GE(plan.roles[1].array_cache_bytes, sizeof(float) * 64 * 64);
  EXPECT_TRUE(plan.roles[1].has(detail::Trait::shared_state));
  for (const detail::RingPlan& ring : plan.rings) EXPECT_TRUE(ring.spec.is_small());
  expect_sound_kernel(loop_with({64, 64}), 75);
}

TEST(ServoKernels, a_large_matrix_is_on_chip_and_its_results_need_no_fence) {
  const Pipeline pipeline = loop_with({1320, 3200});
  const detail::Plan plan = plan_for_gpu(pipeline);
  u64 held = 0;
  for (const detail::RolePlan& role : plan.roles) held += u64{role.lanes} * role.array_cache_bytes;
  EXPECT_GE(held, sizeof(float) * 1320 * 3200);
  for (const detail::RingPlan& ring : plan.rings) {
    const bool has_results = ring.format.size() == 1320;
    EXPECT_EQ(ring.spec.mode.has_body(), !has_results);
  }
  expect_sound_kernel(pipeline, 90);
}

TEST(ServoKernels, a_matrix_past_the_caches_is_streamed_by_most_blocks) {
  constexpr Shape shape{1802, 19078};
  const std::vector<f16> matrix(shape.size(), f16(1.0F));
  const Pipeline pipeline =
      row("float32", shape.columns,
          {{"matvec", {{"matrix", Value::borrow(matrix, shape.columns)}, {"precision", "float16"}}},
           {"pid"},
           {"state_space", {{"a", 1}, {"b", Numbers(shape.rows, 1)}, {"c", 1}}}});
  const detail::Plan plan = plan_for_gpu(pipeline);
  const auto& widest = *std::ranges::max_element(plan.roles, {}, &detail::RolePlan::lanes);
  EXPECT_GE(widest.lanes, 100);
  EXPECT_EQ(widest.threads, 512);
  EXPECT_THAT(expect_sound_kernel(pipeline, 90), testing::HasSubstr("ld.global.cs.v4"));
}

}  // namespace
}  // namespace headrace::test
