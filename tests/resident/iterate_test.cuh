// Tests `iterate`, which runs a loop on the GPU without a launch for each step.
#pragma once

#include <vector>

#include "fixture.cuh"
#include "jacobi.hpp"

namespace headrace::test {

// Adds `live.amount` in each step, in each thread's state and in each block's.
struct Accumulate {
  static constexpr u32 threads = 96;
  struct State {
    u64 sum;
  };
  struct Shared {
    u64 sum;
  };

  u64* totals;  // the least and the most of any thread's
  u64 enough;
  struct {
    u64 amount;
  } live;

  template <class Loop>
  HEADRACE_FN bool step(Loop& loop) const {
    if (loop.block().rank() == 0) loop.shared().sum += live.amount;
    return (loop.state().sum += live.amount) < enough;
  }

  template <class Loop>
  HEADRACE_FN void end(Loop& loop) const {
    const u64 least = loop.min(lesser(loop.state().sum, loop.shared().sum));
    const u64 most = loop.max(greater(loop.state().sum, loop.shared().sum));
    if (loop.rank() == 0) totals[0] = least, totals[1] = most;
  }
};

// Passes each block's number round a ring, once through memory and once as a post of 8 bytes.
struct Rotate {
  static constexpr u32 threads = 32;
  u32 posts;
  u64* cells;        // two for each block
  u32 early_leaver;  // a block that leaves the loop alone

  template <class Loop>
  HEADRACE_FN void begin(Loop& loop) const {
    if (loop.block().rank() == 0) pass(loop, 0, loop.block_index() * u64{0x100000001});
    loop.sync();
  }

  template <class Loop>
  HEADRACE_FN bool step(Loop& loop) const {
    const u32 before = (loop.block_index() + loop.blocks() - 1) % loop.blocks();
    if (loop.block().rank() == 0) {
      u64 posted[1] = {};
      loop.fetch(posted, [&](u32 /*i*/) { return Post{before, 0}; });
      if (posted[0] != cells[2 * before + loop.steps() % 2]) loop.abort(1);
      pass(loop, 1 - loop.steps() % 2, posted[0]);
    }
    loop.sync_with(before, (loop.block_index() + 1) % loop.blocks());
    return loop.block_index() != early_leaver;
  }

  template <class Loop>
  HEADRACE_FN void pass(Loop& loop, u32 turn, u64 value) const {
    loop.post(0, cells[2 * loop.block_index() + turn] = value);
  }
};

class Iterate : public ResidentTest {
 protected:
  static constexpr u64 endless = ~u64{0};

  // One sweep of examples/jacobi.hpp. Returns the largest change.
  static float sweep(std::vector<float>& cells, u32 side) {
    const std::vector<float> old = cells;
    float change = 0;
    for (u32 i = 0; i < old.size(); ++i) {
      const float up = i >= side ? old[i - side] : 1;
      const float down = i + side < old.size() ? old[i + side] : 0;
      const float left = i % side > 0 ? old[i - 1] : 0;
      const float right = i % side + 1 < side ? old[i + 1] : 0;
      cells[i] = 0.25F * ((up + down) + (left + right));
      change = std::max(change, std::abs(cells[i] - old[i]));
    }
    return change;
  }
};

TEST_P(Iterate, jacobi_gives_the_plain_loops_numbers_and_stops_where_that_does) {
  constexpr u32 side = 128;
  const float tolerance = on_gpu() ? 1e-4F : 2e-3F;
  Resident device = open(100us);
  std::vector<float> wanted(side * side);
  for (u32 i = 0; i < wanted.size(); ++i) wanted[i] = float(i * 7919 % 64) / 64;
  auto* plate = device.allocate<float>(wanted.size());
  device.write(plate, wanted);
  const auto solve = iterate(device, Jacobi<side>{plate, {tolerance}}, {Jacobi<side>::blocks});
  u64 sweeps = 1;
  while (sweep(wanted, side) >= tolerance || sweeps % 100 != 0) ++sweeps;
  ASSERT_TRUE(solve.wait(wait_limit));
  std::vector<float> cells(wanted.size());
  device.read(cells, plate);
  EXPECT_TRUE(cells == wanted);
  EXPECT_EQ(solve.steps(), sweeps);
  EXPECT_TRUE(solve.has_converged());
  EXPECT_GT(device.leases(), 1);
}

TEST_P(Iterate, a_loop_takes_the_steps_asked_for_unless_its_test_ends_it) {
  Resident device = open();
  u64* totals = device.allocate_shared<u64>(2);
  const u64 enough = u64{20} * many();
  for (const u64 steps : {0UL, 1UL, 9UL, enough / 4 * 3 + 1, enough / 4 * 5}) {
    const auto loop = iterate(device, Accumulate{totals, 3 * enough, {3}}, {11, steps});
    ASSERT_TRUE(loop.wait(wait_limit));
    EXPECT_EQ(loop.steps(), std::min<u64>(steps, enough));
    EXPECT_EQ(loop.has_converged(), steps > enough);
    EXPECT_EQ(totals[0], 3 * loop.steps());
    EXPECT_EQ(totals[1], totals[0]);
  }
}

TEST_P(Iterate, changes_and_a_cancel_fall_on_the_same_step_in_every_block) {
  Resident device = open();
  u64* totals = device.allocate_shared<u64>(2);
  const auto loop = iterate(device, Accumulate{totals, endless, {0}}, {.blocks = 3});
  u64 skipped = 0;
  for (u64 amount = 1; amount <= 30; ++amount) {
    const std::optional<u64> from = loop.set({amount}, wait_limit);
    ASSERT_TRUE(from);
    EXPECT_GE(loop.steps(), *from);
    skipped += *from;
  }
  loop.cancel();
  ASSERT_TRUE(loop.wait(wait_limit));
  EXPECT_FALSE(loop.has_converged());
  EXPECT_EQ(totals[0], 30 * loop.steps() - skipped);
  EXPECT_EQ(totals[1], totals[0]);
  EXPECT_FALSE(loop.set({0}, wait_limit));
  EXPECT_GT(device.leases(), 1);
}

TEST_P(Iterate, neighbours_see_one_anothers_memory_and_posts) {
  Resident device = open();
  u64* cells = device.allocate<u64>(10);
  ASSERT_TRUE(iterate(device, Rotate{2, cells, ~0U}, {5, many() + 2}).wait(wait_limit));
  std::vector<u64> got(10);
  device.read(got, cells);
  for (u64 block = 0; block < 5; ++block) EXPECT_EQ(got[2 * block], (block + 3) % 5 * 0x100000001);
}

TEST_P(Iterate, a_stop_ends_a_loop_in_mid_step) {
  Resident device = open(forever);
  auto* plate = device.allocate<float>(128 * 128);
  for (u32 trial = 0; trial < 5; ++trial) {
    const auto solve = iterate(device, Jacobi<128>{plate, {0}}, {Jacobi<128>::blocks});
    EXPECT_FALSE(solve.wait(trial * 300us));
    ASSERT_NO_THROW(device.stop(on_gpu() ? default_stop_timeout : wait_limit));
    EXPECT_TRUE(solve.wait(0s));
    EXPECT_FALSE(solve.has_converged());
  }
}

TEST_P(Iterate, a_block_that_leaves_alone_or_posts_out_of_range_is_an_error) {
  Resident device = open();
  u64* cells = device.allocate<u64>(10);
  EXPECT_TRUE(
      throws([&] { iterate(device, Rotate{2, cells, 3}, {5}).wait(wait_limit); }, "decide alike"));
  EXPECT_TRUE(throws([&] { iterate(device, Rotate{1, cells, ~0U}, {5}).wait(wait_limit); },
                     "raise the step's `posts`"));
}

HEADRACE_ON_EVERY_BACKEND(Iterate);

}  // namespace headrace::test
