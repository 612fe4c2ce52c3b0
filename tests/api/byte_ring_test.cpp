// Tests input from a driver that fills one large ring buffer and reports a count of bytes.
#include <cstring>
#include <random>
#include <thread>

#include "board.hpp"

namespace headrace::test {
namespace {

class ByteRings : public BoardTest {
 protected:
  static constexpr u32 size = 250;
  static constexpr u32 header = 7;
  static constexpr u32 stride = 1011;
  static constexpr u32 records = 300;

  // The board writes pieces of any length, as far as it may, and results are taken late.
  static void stream(const std::string& place, u64 capacity) {
    std::vector<u8> all(u64{records} * stride);
    for (u64 i = 0; i < records; ++i) {
      std::memcpy(&all[i * stride + header], record(i, size).data(), size * sizeof(i32));
    }
    const headrace::Run run(with_user_buffers(place, size, add_one, 4), options());
    const std::span memory = run.buffers("in").allocate(capacity);
    const auto board = board_for(place);
    ByteRing ring(run.buffers("in"), memory, header, stride);
    std::minstd_rand random(capacity);
    const Clock::time_point due = Clock::now() + wait_limit;
    for (u64 written = 0; written < all.size(); std::this_thread::yield()) {
      ASSERT_LT(Clock::now(), due);
      const u64 piece =
          std::min({random() % 3000, all.size() - written, capacity - written % capacity,
                    ring.released() + capacity - written});
      if (piece != 0) board->write(&memory[written % capacity], &all[written], piece);
      ASSERT_EQ(ring.submit(written += piece, {}, wait_limit), Status::ok);
    }
    for (u64 i = 0; i < records; ++i) expect_record(run, i, size, 1);
  }
};

TEST_P(ByteRings, records_are_right_lap_after_lap) {
  for (const std::string& place : places()) stream(place, u64{7} * stride);
}

TEST_P(ByteRings, a_record_that_the_end_cuts_in_two_is_whole) {
  for (const u64 capacity : {stride + 1, 8192U}) stream("host", capacity);
}

TEST_P(ByteRings, a_count_that_runs_back_or_overruns_is_refused) {
  const headrace::Run run(with_user_buffers("host", size, add_one), options());
  const Buffers buffers = run.buffers("in");
  const std::span memory = buffers.allocate(4000);
  EXPECT_THROW(ByteRing(buffers, memory, 1, 1000), InputError);
  EXPECT_THROW(ByteRing(buffers, memory.first(999)), InputError);
  ByteRing ring(buffers, memory);
  EXPECT_EQ(ring.submit(4001), Status::invalid);
  EXPECT_EQ(ring.submit(2500), Status::ok);
  EXPECT_EQ(ring.submit(1999), Status::invalid);
  EXPECT_EQ(run.counters().records, 2);
}

HEADRACE_ON(all_targets, ByteRings);

}  // namespace
}  // namespace headrace::test
