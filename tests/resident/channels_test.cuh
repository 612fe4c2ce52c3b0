// Tests the doorbells, channels and roles of a user's own kernel.
#pragma once

#include "fixture.cuh"

namespace headrace::test {

struct Wide {
  u32 words[56];
};

struct AddToEach {
  Channel<Wide> in;
  Channel<Wide> out;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (Received<Wide> wide = grid.next(in, out)) {
      for (u32& word : wide.value.words) ++word;
      grid.send_relaxed(out, wide.value);
    }
  }
};

// Has another role double what its threads have written, and waits for that in mid-work.
struct Ask {
  Channel<u32> in;
  Channel<u8> question;
  Channel<u8> reply;
  Channel<u32> out;
  u32* table;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (const Received<u32> number = grid.next(in)) {
      for (const u32 i : grid.indices(100)) table[i] = number.value + i;
      grid.send(question, 100);
      u32 part = 0;
      for (const u32 i : grid.indices(grid.receive(reply))) part += table[i];
      grid.send(out, grid.sum(part));
    }
  }
};

struct Double {
  Channel<u8> question;
  Channel<u8> reply;
  u32* table;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (const Received<u8> count = grid.next(question, reply)) {
      for (const u32 i : grid.indices(count.value)) table[i] *= 2;
      grid.send(reply, count.value);
    }
  }
};

// At each ring of the doorbell, adds a sum over all blocks to `sums[value rung]`.
struct SumTogether {
  Doorbell bell;
  u64* sums;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (const Received<u64> ring = grid.next(bell)) {
      const u64 sum = grid.sum(grid.block().rank() == 0 ? ring.value * grid.block_index() : 0);
      if (grid.rank() == grid.size() - 1) sums[ring.value] += sum;
    }
  }
};

struct CountOut {
  Channel<u32> out;
  u32* sent;
  u32 limit;

  HEADRACE_FN void operator()(Grid& grid) const {
    while (grid.proceed(out)) {
      grid.send(out, *sent);
      if (grid.broadcast(grid.rank() == 0 ? ++*sent : 0) == limit) return;
    }
  }
};

struct MeetAll {
  u32* marks;
  u32 first;

  HEADRACE_FN void operator()(Grid& grid) const {
    if (grid.block().rank() == 0) marks[first + grid.block_index()] = grid.blocks();
    grid.sync_roles();
    if (grid.rank() == 0) marks[5 + first] = marks[0] + marks[1] + marks[2] + marks[3] + marks[4];
  }
};

class Channels : public ResidentTest {};

TEST_P(Channels, values_pass_from_role_to_role_in_order_across_leases) {
  Resident device = open();
  const auto in = device.channel<Wide>(Direction::to_grid, 2);
  const auto between = device.channel<Wide>(Direction::between_blocks, 1);
  const auto out = device.channel<Wide>(Direction::to_host, 3);
  launch_roles<64>(device, Role{1, AddToEach{in, between}}, Role{1, AddToEach{between, out}});
  const auto wide = [](u32 number, u32 added) {
    Wide value{};
    for (u32 i = 0; i < 56; ++i) value.words[i] = number * 0x01010101 + i + added;
    return value;
  };
  for (u32 sent = 0, taken = 0; taken < many(); ++taken) {
    while (device.send(in, wide(sent, 0), sent == taken ? wait_limit : 0s) == Status::ok) {
      if (++sent > taken + 1) break;
    }
    const Received<Wide> got = device.receive(out, wait_limit);
    ASSERT_TRUE(got && std::ranges::equal(got.value.words, wide(taken, 2).words)) << taken;
  }
  EXPECT_GT(device.leases(), 1);
  EXPECT_EQ(device.send(out, {}), Status::invalid);
  EXPECT_EQ(device.receive(in).status, Status::invalid);
}

TEST_P(Channels, a_role_may_wait_for_another_in_mid_work_when_the_lease_expires) {
  Resident device = open();
  const auto between = [&] { return device.channel<u8>(Direction::between_blocks); };
  const Ask ask{device.channel<u32>(Direction::to_grid), between(), between(),
                device.channel<u32>(Direction::to_host), device.allocate<u32>(100)};
  launch_roles<96>(device, Role{1, ask}, Role{1, Double{ask.question, ask.reply, ask.table}});
  const Clock::time_point due = Clock::now() + wait_limit;
  for (u32 i = 0; i < many() || device.leases() < 5; ++i) {
    ASSERT_EQ(device.send(ask.in, i, wait_limit), Status::ok);
    ASSERT_EQ(device.receive(ask.out, wait_limit).value, 2 * (100 * i + 4950));
    ASSERT_LT(Clock::now(), due);
  }
}

TEST_P(Channels, every_block_sees_each_doorbell_ring_once_and_syncs_with_the_others) {
  for (const u32 blocks : {1, 3, 11}) {
    Resident device = open();
    const u32 rings = many() / 3;
    const SumTogether role{device.doorbell(blocks, 4), device.allocate_shared<u64>(rings)};
    launch_roles<32>(device, Role{blocks, role});
    for (u32 i = 0; i < rings; ++i) {
      ASSERT_EQ(device.ring(role.bell, i, wait_limit), Status::ok);
      const u32 ahead = std::min(i, i / 50 % 4);
      ASSERT_EQ(device.wait_for_answers(role.bell, wait_limit, ahead), Status::ok);
      ASSERT_EQ(role.sums[i - ahead], u64{i - ahead} * blocks * (blocks - 1) / 2);
    }
  }
}

TEST_P(Channels, a_role_that_has_returned_stays_so_and_the_last_ends_the_kernel) {
  Resident device = open();
  const auto counter = [&](u32 limit) {
    return CountOut{device.channel<u32>(Direction::to_host, 4), device.allocate<u32>(1), limit};
  };
  const CountOut brief = counter(2);
  const CountOut lasting = counter(100);
  launch_roles(device, Role{1, brief}, Role{1, lasting});
  while (device.leases() < 4) ASSERT_FALSE(device.wait(1ms));
  for (const CountOut& role : {lasting, brief}) {
    for (u32 i = 0; i < role.limit; ++i) ASSERT_EQ(device.receive(role.out, wait_limit).value, i);
    EXPECT_TRUE(device.wait(wait_limit));
    EXPECT_EQ(device.receive(role.out).status, Status::ended);
  }
}

TEST_P(Channels, roles_have_their_own_blocks_and_can_all_meet) {
  Resident device = open();
  u32* marks = device.allocate_shared<u32>(10);
  launch_roles(device, Role{2, MeetAll{marks, 0}}, Role{3, MeetAll{marks, 2}});
  ASSERT_TRUE(device.wait(wait_limit));
  EXPECT_EQ(marks[5], 13);
  EXPECT_EQ(marks[7], 13);
}

TEST_P(Channels, too_many_blocks_and_other_mistakes_are_errors) {
  Resident device = open();
  const SumTogether role{device.doorbell(2), device.allocate<u64>(1)};
  for (const u32 blocks : {20'000U, ~0U}) {
    EXPECT_TRUE(
        throws([&] { launch_roles<32>(device, Role{blocks, role}); }, "blocks are too many"));
  }
  EXPECT_EQ(device.ring(role.bell), Status::failed);
  launch_roles<32>(device, Role{3, role});
  EXPECT_TRUE(throws([&] { device.wait(wait_limit); }, "made for another number"));

  const CountOut backward{device.channel<u32>(Direction::to_grid), nullptr, 1};
  launch_roles(device, Role{1, backward}, Role{1, backward});
  EXPECT_TRUE(throws([&] { device.wait(wait_limit); }, "against its direction"));

  const CountOut twice{device.channel<u32>(Direction::to_host), device.allocate<u32>(1), 0};
  launch_roles(device, Role{2, twice});
  EXPECT_TRUE(throws([&] { device.wait(wait_limit); }, "each is for one block"));

  launch_roles<32>(device, Role{2, role});
  EXPECT_EQ(device.ring_and_wait(role.bell, 0, wait_limit), Status::ok);
  EXPECT_TRUE(throws([&] { launch_roles<32>(device, Role{2, role}); }, "still running"));
}

HEADRACE_ON_EVERY_BACKEND(Channels);

}  // namespace headrace::test
