// Tests that a stop ends every wait in a user's own kernel, wherever the other blocks are.
#pragma once

#include <atomic>
#include <random>
#include <thread>

#include "fixture.cuh"

namespace headrace::test {

enum class Behaviour : u8 {
  meets,
  returns,
  receives,
  sends,
  waits_for_work,
  loops,
  aborts,
  ignores_stop
};

// All blocks sync again and again, except the straggler, which follows `behaviour`.
struct Straggle {
  Behaviour behaviour;
  u32 straggler;
  Channel<u32> silent;
  Channel<u32> unread;
  u64* released;

  HEADRACE_FN void operator()(Grid& grid) const {
    const Behaviour own = grid.block_index() == straggler ? behaviour : Behaviour::meets;
    while (own == Behaviour::meets) {
      grid.sync();
      grid.sync_with(grid.block_index() - 1, grid.block_index() + 1);
    }
    while (own == Behaviour::sends) grid.send(unread, 0);
    while (own == Behaviour::loops && !grid.stopped()) {
    }
    while (own == Behaviour::ignores_stop &&
           detail::load_relaxed<detail::Scope::system>(released) == 0) {
    }
    if (own == Behaviour::receives) grid.receive(silent);
    if (own == Behaviour::waits_for_work) grid.next(silent);
    if (own == Behaviour::aborts && grid.block().rank() == grid.block().size() - 1) grid.abort(42);
  }
};

// By the value that is rung, a block aborts (1) or waits for a value that never comes (2).
struct AbortOrHang {
  Doorbell bell;
  Channel<u32> silent;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (const Received<u64> ring = grid.next(bell)) {
      if (ring.value == 1 && grid.rank() == grid.size() - 1) grid.abort(1);
      if (ring.value == 2 && grid.block_index() == 1) grid.receive(silent);
      if (ring.value == 3 && grid.sum(ring.value) != 3 * grid.size()) grid.abort(2);
    }
  }
};

class ResidentStops : public ResidentTest {
 protected:
  static Straggle straggle(Resident& device, Behaviour behaviour) {
    return {behaviour, 0, device.channel<u32>(Direction::to_grid),
            device.channel<u32>(Direction::to_host, 2), device.allocate_shared<u64>(1)};
  }
};

TEST_P(ResidentStops, a_stop_at_any_moment_ends_the_barrier_that_one_block_never_reaches) {
  std::minstd_rand random(1);
  for (const Duration lease : {Duration(300us), forever}) {
    Resident device = open(lease);
    Straggle role = straggle(device, {});
    for (u32 trial = 0; trial < (on_gpu() ? 180U : 36U); ++trial) {
      role.behaviour = Behaviour(trial % 6);
      role.straggler = trial / 6 % 3;
      launch_roles<64>(device, Role{3, role});
      std::this_thread::sleep_for(Duration(random() % 1'500'000));
      ASSERT_NO_THROW(device.stop(on_gpu() ? default_stop_timeout : wait_limit)) << trial;
      EXPECT_EQ(device.send(role.silent, 0), Status::ended);
    }
  }
}

TEST_P(ResidentStops, a_block_that_never_waits_is_given_up_at_the_deadline) {
  Resident device = open();
  const Straggle role = straggle(device, Behaviour::ignores_stop);
  launch_roles<64>(device, Role{3, role});
  EXPECT_TRUE(throws([&] { device.stop(20ms); }, "still at work"));
  std::atomic_ref(*role.released) = 1;
  EXPECT_NO_THROW(device.stop(wait_limit));
}

TEST_P(ResidentStops, one_thread_can_abort_the_barrier_and_the_host_gets_the_reason) {
  Resident device = open(forever);
  const Straggle role = straggle(device, Behaviour::aborts);
  launch_roles<64>(device, Role{3, role});
  EXPECT_EQ(device.receive(role.unread, wait_limit).status, Status::failed);
  EXPECT_TRUE(throws([&] { device.stop(wait_limit); }, "aborted with code 42"));
}

TEST_P(ResidentStops, a_stop_ends_the_hosts_waits) {
  Resident device = open();
  const Straggle role = straggle(device, Behaviour::receives);
  launch_roles<64>(device, Role{3, role});
  EXPECT_EQ(device.receive(role.unread, 1ms).status, Status::empty);
  const std::jthread waiter(
      [&] { EXPECT_EQ(device.receive(role.unread, wait_limit).status, Status::ended); });
  device.stop(wait_limit);
}

TEST_P(ResidentStops, work_that_is_given_up_is_not_answered_and_the_next_launch_is_in_step) {
  Resident device = open();
  const AbortOrHang role{device.doorbell(2), device.channel<u32>(Direction::to_grid)};
  launch_roles<64>(device, Role{2, role});
  EXPECT_EQ(device.ring_and_wait(role.bell, 1, wait_limit), Status::failed);
  launch_roles<64>(device, Role{2, role});
  ASSERT_EQ(device.ring(role.bell, 2), Status::ok);
  EXPECT_EQ(device.ring_and_wait(role.bell, 0, 5ms), Status::empty);
  device.stop(wait_limit);
  EXPECT_EQ(device.wait_for_answers(role.bell, wait_limit, 1), Status::ended);
  launch_roles<64>(device, Role{2, role});
  EXPECT_EQ(device.ring_and_wait(role.bell, 3, wait_limit), Status::ok);
}

TEST_P(ResidentStops, a_channel_carries_on_after_a_stop_in_mid_send) {
  Resident device = open();
  const Straggle role = straggle(device, Behaviour::sends);
  for (u32 launch = 0; launch < 3; ++launch) {
    launch_roles<64>(device, Role{3, role});
    for (u32 i = 0; i < 5; ++i) ASSERT_TRUE(device.receive(role.unread, wait_limit));
    device.stop(wait_limit);
  }
}

HEADRACE_ON_EVERY_BACKEND(ResidentStops);

}  // namespace headrace::test
