// Tests the rings around one stage: record sizes, order, back-pressure, losses and ranges.
#include <numeric>
#include <thread>

#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

class Rings : public OnEveryBackend {};
HEADRACE_ON(all_targets, Rings);

TEST_P(Rings, a_result_carries_its_records_sequence_tag_and_timestamp) {
  for (const u32 size : {2, 1000}) {
    const Stream stream(chain(words(size, {{"first_sequence", 7}}), "add", {{"amount", 5}}),
                        options());
    const Clock::time_point stamp(123456ns);
    ASSERT_EQ(stream.writer.push(Words(size, 10), {.tag = 99, .timestamp = stamp}), Status::ok);
    const Result<u32> result = stream.reader.take(wait_limit);
    EXPECT_EQ(result.sequence, 7);
    EXPECT_EQ(result.tag, 99);
    EXPECT_EQ(result.timestamp, stamp);
    EXPECT_THAT(result.values, testing::ElementsAreArray(Words(size, 15)));
  }
}

TEST_P(Rings, records_of_every_awkward_size_come_back_whole) {
  for (const u32 size : {1, 2, 3, 13, 14, 48, 49, 216, 217, 1023, 20'001}) {
    const Stream stream(chain(words(size), "add", {}, {.depth = 3}), options());
    EXPECT_TRUE(stream.pump_through_add(50, size)) << size << " samples";
  }
}

TEST_P(Rings, replicas_keep_the_results_in_order) {
  const Stream stream(chain(words(300), "add", {{"replicas", 3}}, {.depth = 7}), options());
  EXPECT_TRUE(stream.pump_through_add(5000, 300));
}

TEST_P(Rings, a_writer_and_a_reader_work_from_two_threads) {
  constexpr u32 count = 20'000;
  const Stream stream(chain(words(300), "add", {}, {.depth = 16}), options());
  const std::jthread producer([&] {
    for (u32 i = 0; i < count; ++i) {
      ASSERT_EQ(stream.writer.push(Words(300, i), {}, wait_limit), Status::ok);
    }
    stream.writer.close();
  });
  for (u32 i = 0; i < count; ++i) ASSERT_EQ(stream.take_values(), Words(300, i + 1));
  EXPECT_EQ(stream.reader.take(wait_limit).status, Status::ended);
}

TEST_P(Rings, full_ring_blocks_the_writer_and_loses_nothing) {
  const Stream stream(chain(words(2), "add", {}, {.depth = 4}, {.depth = 4}), options());
  const u64 count = stream.fill_up({1, 2});
  EXPECT_EQ(count, 8);
  EXPECT_EQ(stream.writer.claim(0ns).status, Status::full);
  for (u64 i = 0; i < count; ++i) EXPECT_THAT(stream.take_values(), ElementsAre(2, 3));
  EXPECT_THAT(stream.answer({5, 6}), ElementsAre(6, 7));
  EXPECT_EQ(stream.run.counters().lost, 0);
}

TEST_P(Rings, a_silent_stream_times_out) {
  const Stream stream(chain(words(2), "add"), options());
  EXPECT_EQ(stream.reader.take(0ns).status, Status::empty);
  EXPECT_EQ(stream.reader.take(2ms).status, Status::empty);
  EXPECT_FALSE(stream.run.wait(2ms));
}

TEST_P(Rings, misuse_is_invalid_and_spoils_nothing) {
  const Stream stream(chain(words(2), "add"), options());
  const Range range{0, 1};
  EXPECT_EQ(stream.writer.publish(), Status::invalid);
  EXPECT_EQ(stream.writer.push(Words{1, 2, 3}), Status::invalid);
  EXPECT_EQ(stream.writer.push(Words{1, 2}, {.ranges = {&range, 1}}), Status::invalid);
  EXPECT_THAT(stream.answer({1, 2}), ElementsAre(2, 3));
  EXPECT_EQ(stream.run.counters().records, 1);
}

TEST_P(Rings, a_lost_record_leaves_a_gap_a_flag_and_a_count) {
  const Stream stream(chain(words(1), "add"), options());
  stream.writer.count_lost();
  for (const u32 flags : {RecordFlag::after_loss, 0U}) {
    ASSERT_EQ(stream.writer.push(Words{1}), Status::ok);
    const Result<u32> result = stream.reader.take(wait_limit);
    EXPECT_EQ(result.flags, flags);
    EXPECT_EQ(result.sequence, flags != 0 ? 1 : 2);
  }
  EXPECT_EQ(stream.run.counters().records, 3);
  EXPECT_EQ(stream.run.counters().lost, 1);
}

TEST_P(Rings, sequence_numbers_pass_two_to_the_32) {
  constexpr u64 first = (u64{1} << 32) - 2;
  for (const u32 size : {2, 1000}) {
    const Stream stream(chain(words(size, {{"first_sequence", first}}), "add", {}, {.depth = 3}),
                        options());
    for (u32 i = 0; i < 5; ++i) {
      ASSERT_EQ(stream.writer.push(Words(size, i), {}, wait_limit), Status::ok);
      const Result<u32> result = stream.reader.take(wait_limit);
      ASSERT_EQ(result.sequence, first + i);
      EXPECT_EQ(result.values.back(), i + 1);
    }
  }
}

TEST_P(Rings, a_result_may_be_empty_or_longer_than_its_ring) {
  const Stream stream(chain(words(2), "CountUp", {}, {}, {.depth = 2}), options());
  for (const u32 count : {0, 1, 150'000, 0, 3}) {
    Words expected(count);
    std::iota(expected.begin(), expected.end(), 40);
    EXPECT_EQ(stream.answer({count, 40}), expected);
  }
}

TEST_P(Rings, values_past_a_stages_cap_are_flagged_and_counted) {
  const Stream stream(chain(words(2), "CountUp"), options());
  ASSERT_EQ(stream.writer.push(Words{200'007, 0}), Status::ok);
  const Result<u32> result = stream.reader.take(wait_limit);
  EXPECT_EQ(result.values.size(), 200'000);
  EXPECT_EQ(result.omitted, 7);
  EXPECT_EQ(result.flags, RecordFlag::truncated);
  EXPECT_EQ(stream.run.counters().omitted, 7);
}

TEST_P(Rings, ranges_are_answered_in_the_order_listed) {
  const Words record{1, 10, 2, 20, 0, 30, 3, 40};
  for (const u32 lanes : {1, 3, 4}) {
    const Stream stream(
        chain(words(8), "CountUp", {{"ranges", "6-7,0-1,4-5,2-3"}, {"lanes", lanes}}), options());
    EXPECT_THAT(stream.answer(record), ElementsAre(40, 41, 42, 10, 20, 21));
    EXPECT_THAT(stream.answer(record), ElementsAre(40, 41, 42, 10, 20, 21));
  }
}

TEST_P(Rings, each_record_may_bring_its_own_number_of_ranges) {
  const Stream stream(chain(words(16, {{"max_ranges", 8}}), "CountUp",
                            {{"lanes", 3}, {"replicas", 2}}, {.depth = 3}),
                      options());
  for (u32 round = 0; round < 100; ++round) {
    Words record;
    Words expected;
    std::vector<Range> ranges;
    for (u32 i = 0; i < 8; ++i) record.insert(record.end(), {1, round + i});
    for (u32 i = 0; i <= round * 5 % 8; ++i) {
      const u32 pair = (i + round) % 8;
      ranges.push_back({2 * pair, 2 * pair + 1});
      expected.push_back(round + pair);
    }
    ASSERT_EQ(stream.answer(record, {.ranges = ranges}), expected);
  }
}

}  // namespace
}  // namespace headrace::test
