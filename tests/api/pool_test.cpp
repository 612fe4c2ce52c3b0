// Tests input from a driver's pool of buffers, each of which holds many records.
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <unistd.h>

#include "board.hpp"

namespace headrace::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::ThrowsMessage;

class BufferPool : public BoardTest {
 protected:
  // Laps a pool of two buffers, so that a stale or early read shows.
  static void lap(const std::string& place, u32 size, const Step& step, Buffer buffer, u32 laps) {
    const u64 bytes = u64{size} * sizeof(i32);
    const u64 stride = buffer.stride != 0 ? buffer.stride : buffer.record_header + bytes;
    const u64 length = buffer.offset + (buffer.records - 1) * stride + buffer.record_header + bytes;
    const headrace::Run run(with_user_buffers(place, size, step), options());
    const Buffers buffers = run.buffers("in");
    const auto board = board_for(place);
    const std::span pool = buffers.allocate(2 * length);
    for (u64 round = 0; round < laps + 2; ++round) {
      buffer.memory = pool.subspan(round % 2 * length, length);
      if (round >= 2) {
        for (u32 i = 0; i < buffer.records; ++i) {
          expect_record(run, (round - 2) * buffer.records + i, size, step.type.empty() ? 0 : 1);
        }
        ASSERT_EQ(buffers.reclaim(wait_limit).memory.data(), buffer.memory.data());
      }
      for (u32 i = 0; i < buffer.records && round < laps; ++i) {
        board->write(&buffer.memory[buffer.offset + i * stride + buffer.record_header],
                     record(round * buffer.records + i, size).data(), bytes);
      }
      ASSERT_EQ(round < laps ? buffers.submit(buffer, wait_limit) : Status::ok, Status::ok);
    }
  }

  struct SmallRun {
    headrace::Run run{with_user_buffers("host", 4, add_one, 4), options()};
    Buffers buffers = run.buffers("in");
    std::span<std::byte> memory = buffers.allocate(64);
    Reader<i32> reader = run.reader<i32>("out");
  };
};

TEST_P(BufferPool, records_at_every_alignment_are_read_right) {
  for (const std::string& place : places()) {
    for (const u32 size : {1, 1001}) {
      lap(place, size, add_one, {.memory = {}, .records = 16, .offset = 5, .record_header = 13},
          20);
    }
  }
}

TEST_P(BufferPool, a_long_record_is_shared_among_teams_wherever_it_lies) {
  const Step split{"add", {{"amount", 1}, {"lanes", 5}}};
  for (const std::string& place : places()) {
    lap(place, 70'001, split, {.memory = {}, .records = 4, .stride = 280'007}, 6);
  }
}

TEST_P(BufferPool, a_sink_on_the_buffers_gets_a_copy) {
  for (const std::string& place : places()) {
    lap(place, 333, {}, {.memory = {}, .records = 3, .record_header = 2}, 10);
  }
}

TEST_P(BufferPool, peaks_are_found_in_the_ranges_and_baseline_of_unaligned_records) {
  const Step peaks{"peaks", {{"ranges", "100-199,701-998"}, {"baseline", "first:9"}}};
  for (const std::string& place : places()) {
    const headrace::Run run(with_user_buffers(place, 999, peaks), options());
    const Buffers buffers = run.buffers("in");
    const auto board = board_for(place);
    const std::span memory = buffers.allocate(4096);
    for (u32 offset = 0; offset < 17; ++offset) {
      std::vector<i32> samples(999, i32(offset));
      samples[101 + offset] = samples[997] = samples[500] = 70'000;
      board->write(&memory[offset], samples.data(), samples.size() * sizeof(i32));
      ASSERT_EQ(buffers.submit({.memory = memory, .offset = offset}, wait_limit), Status::ok);
      const Result<Peak> result = run.reader<Peak>("out").take(wait_limit);
      ASSERT_EQ(result.values.size(), 2);
      EXPECT_EQ(result.values[0].index, 101 + offset);
      EXPECT_EQ(result.values[1].height, 70'000 - offset);
      ASSERT_TRUE(buffers.reclaim(wait_limit));
    }
  }
}

TEST_P(BufferPool, the_users_own_memory_is_read_in_place_and_let_go_at_the_stop) {
  const auto samples = std::make_shared<std::vector<i32>>(record(0, 5000));
  const std::span memory = std::as_writable_bytes(std::span(*samples));
  headrace::Run first(with_user_buffers("host", 5000, add_one), options());
  headrace::Run second(with_user_buffers("host", 5000, add_one), options());
  for (const headrace::Run* run : {&first, &second}) {
    run->buffers("in").register_memory(memory, samples);
  }
  for (headrace::Run* run : {&first, &second}) {
    EXPECT_GT(samples.use_count(), 1);
    ASSERT_EQ(run->buffers("in").submit({memory}, wait_limit), Status::ok);
    expect_record(*run, 0, 5000, 1);
    run->stop(wait_limit);
  }
  EXPECT_EQ(samples.use_count(), 1);
}

TEST_P(BufferPool, results_carry_the_boards_tags_timestamps_and_flags) {
  SmallRun small;
  const Clock::time_point first(1234ns);
  ASSERT_EQ(small.buffers.submit(
                {.memory = small.memory, .records = 2, .metadata = {7, first}, .period = 30us}),
            Status::ok);
  small.buffers.count_lost();
  const std::vector<Metadata> each{{8, first}, {.tag = 9, .flags = RecordFlag::incomplete}};
  ASSERT_EQ(small.buffers.submit({.memory = small.memory, .records = 2, .each = each}), Status::ok);
  const auto next = [&] {
    const Result<i32> result = small.reader.take(wait_limit);
    return std::tuple(result.sequence, result.tag, result.flags, result.timestamp);
  };
  using testing::FieldsAre;
  EXPECT_THAT(next(), FieldsAre(0, 7, 0, first));
  EXPECT_THAT(next(), FieldsAre(1, 7, 0, first + 30us));
  EXPECT_THAT(next(), FieldsAre(3, 8, RecordFlag::after_loss, first));
  EXPECT_THAT(next(), FieldsAre(4, 9, RecordFlag::incomplete, testing::Gt(first)));
  small.run.stop(wait_limit);
  EXPECT_EQ(small.run.counters().lost, 1);
  EXPECT_EQ(small.run.counters().incomplete, 1);
}

TEST_P(BufferPool, a_bad_buffer_is_refused_whole) {
  const SmallRun small;
  std::vector<std::byte> stranger(64);
  const std::vector<Metadata> each(1);
  for (const Buffer& buffer :
       std::vector<Buffer>{{.memory = stranger},
                           {.memory = small.memory, .records = 0},
                           {.memory = small.memory, .records = 4, .offset = 1},
                           {.memory = small.memory, .records = 5, .stride = 1},
                           {.memory = small.memory, .offset = ~0UL},
                           {.memory = small.memory, .record_header = ~0UL - 15},
                           {.memory = small.memory, .records = 3, .stride = 1UL << 63},
                           {.memory = small.memory, .records = 2, .each = each}}) {
    EXPECT_EQ(small.buffers.submit(buffer, wait_limit), Status::invalid);
  }
  EXPECT_EQ(small.run.counters().records, 0);
  EXPECT_EQ(small.buffers.reclaim(0s).status, Status::empty);
}

TEST_P(BufferPool, a_buffer_is_out_while_its_records_wait_and_back_after_the_stop) {
  SmallRun small;
  u32 out = 0;
  Status status{};
  while ((status = small.buffers.submit({small.memory, 3}, 100ms)) == Status::ok) {
    for (++out; small.buffers.reclaim(0s);) --out;
  }
  EXPECT_EQ(status, Status::full);
  EXPECT_EQ(small.run.counters().records % 3, 0);
  ASSERT_GT(out, 0);
  small.run.stop(0s);
  for (; out > 0; --out) EXPECT_TRUE(small.buffers.reclaim(0s));
  EXPECT_EQ(small.buffers.reclaim(wait_limit).status, Status::ended);
  EXPECT_EQ(small.buffers.submit({small.memory}), Status::ended);
}

TEST_P(BufferPool, a_slow_tap_holds_no_buffer) {
  for (const std::string& place : places()) {
    Step tap = add_one;
    tap.into.policy = Policy::latest;
    headrace::Run run(with_user_buffers(place, 1000, tap), options());
    const Buffers buffers = run.buffers("in");
    const std::span memory = buffers.allocate(4001);
    for (u32 i = 0; i < 3000; ++i) {
      ASSERT_EQ(buffers.submit({.memory = memory, .offset = i % 2}, wait_limit), Status::ok);
      ASSERT_TRUE(buffers.reclaim(wait_limit));
    }
  }
}

TEST_P(BufferPool, mistakes_in_set_up_name_the_cure) {
  const SmallRun small;
  const auto refused = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { small.run.writer<i32>("in"); }, refused("ask the run for its buffers"));
  EXPECT_THAT([&] { small.buffers.register_memory({}); }, refused("in: cannot register"));
  EXPECT_THAT([&] { small.buffers.export_dma_buf(small.memory); }, refused("set `buffers` to gpu"));
  const headrace::Run plain(row("int32", 4, {add_one}), options());
  EXPECT_THAT([&] { plain.buffers("in"); }, refused("set them to host or gpu"));
  if (!on_gpu()) {
    EXPECT_THAT(refusal(with_user_buffers("gpu", 4, add_one)), HasSubstr("use the cuda back end"));
    return;
  }
  const headrace::Run run(with_user_buffers("gpu", 4, add_one), options());
  const std::span on_card = run.buffers("in").allocate(64);
  EXPECT_THAT([&] { run.buffers("in").register_memory(small.memory); }, refused("to host"));
  EXPECT_THAT([&] { small.buffers.register_memory(on_card); }, refused("to gpu"));
}

TEST_P(BufferPool, gpu_memory_has_a_dma_buf_of_its_size) {
  if (!on_gpu()) GTEST_SKIP() << "optional: only a GPU has memory of its own";
  const headrace::Run run(with_user_buffers("gpu", 4, add_one), options());
  const Buffers buffers = run.buffers("in");
  const std::span memory = buffers.allocate(4 << 20);
  try {
    const int descriptor = buffers.export_dma_buf(memory);
    EXPECT_EQ(lseek(descriptor, 0, SEEK_END), memory.size());
    close(descriptor);
  } catch (const Error& error) {
    ASSERT_THAT(error.what(), HasSubstr("offers no dma-buf"));
    GTEST_SKIP() << "optional: " << error.what();
  }
}

HEADRACE_ON(all_targets, BufferPool);

}  // namespace
}  // namespace headrace::test
