// Tests a user's own `__global__` functions, which only a GPU runs.
#pragma once

#include "fixture.cuh"
#include "support/stage_harness.hpp"

namespace headrace::test {

// Reads memory that changes with each ring of the doorbell, so that a stale cache shows.
__global__ void copy_cells(Lease lease, Doorbell bell, const u32* from, u32* to) {
  for (Grid grid(lease); grid.next(bell);) to[grid.rank()] = from[grid.rank()] + grid.sum(1U);
}

__global__ void forget_the_grid(Lease /*lease*/) {}

class OwnKernels : public ResidentTest {};

TEST_P(OwnKernels, blocks_with_rows_see_each_new_frame_while_other_work_goes_on) {
  Resident device = open(2ms);
  if (!on_gpu()) {
    EXPECT_TRUE(throws([&] { device.launch(forget_the_grid, {1, 32}); }, "only for a GPU"));
    return;
  }
  constexpr u32 cells = 2 * 5 * 96;
  u32* from = device.allocate_shared<u32>(cells);
  u32* to = device.allocate_shared<u32>(cells);
  const Doorbell bell = device.doorbell(10, 1);
  device.launch(copy_cells, {dim3(2, 5), dim3(4, 8, 3)}, bell, from, to);
  const StageHarness run(row("int32", 2, {{"add", {{"amount", 1}}}}), options(), "int32");
  for (u32 i = 0; i < many(); ++i) {
    std::fill_n(from, cells, i);
    ASSERT_EQ(device.ring_and_wait(bell, 0, wait_limit), Status::ok);
    ASSERT_EQ(std::count(to, to + cells, i + cells), cells);
    if (i % 5000 != 0) continue;
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    ASSERT_TRUE(same(run.answer({1, 2}), {2, 3}));
  }
}

TEST_P(OwnKernels, a_kernel_that_cannot_be_resident_is_refused) {
  if (!on_gpu()) GTEST_SKIP() << "only a GPU has threads in a block";
  Resident device = open();
  EXPECT_TRUE(throws([&] { device.launch(forget_the_grid, {1, 100}); }, "multiple of 32"));
  EXPECT_TRUE(throws([&] { device.launch(forget_the_grid, {1, 32, 1 << 20}); }, "shared memory"));
  EXPECT_TRUE(throws([&] { device.launch(forget_the_grid, {1, 32}); }, "Grid grid(lease)"));
}

HEADRACE_ON_EVERY_BACKEND(OwnKernels);

}  // namespace headrace::test
