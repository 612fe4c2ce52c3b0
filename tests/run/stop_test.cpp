// Tests stopping a run of one stage, with rings full or empty and with callers waiting.
#include <future>
#include <optional>

#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;

class Stopping : public OnEveryBackend {
 protected:
  static Pipeline shallow(u32 size, const Settings& placement = {}) {
    return chain(words(size), "add", placement, {.depth = 4}, {.depth = 4});
  }
};
HEADRACE_ON(all_targets, Stopping);

TEST_P(Stopping, records_in_the_ring_are_answered_first) {
  Stream stream(shallow(1), options());
  for (u32 i = 0; i < 3; ++i) ASSERT_EQ(stream.writer.push(Words{i}), Status::ok);
  stream.run.stop(wait_limit);
  for (u32 i = 0; i < 3; ++i) EXPECT_THAT(stream.take_values(), ElementsAre(i + 1));
  EXPECT_EQ(stream.reader.take().status, Status::ended);
  EXPECT_EQ(stream.writer.push(Words{1}), Status::ended);
  const Counters counters = stream.run.counters();
  EXPECT_EQ(counters.answered, 3);
  EXPECT_EQ(counters.lost, 0);
  EXPECT_LE(counters.latency.p50, counters.latency.max);
  EXPECT_GT(counters.latency.p50, 0ns);
}

TEST_P(Stopping, with_full_rings_and_no_reader_each_record_is_answered_or_counted) {
  for (const u32 team_size : {1, 3}) {
    Stream stream(shallow(300, {{"team_size", team_size}}), options());
    const u64 sent = stream.fill_up(Words(300, 1));
    stream.run.stop(5ms);
    u64 taken = 0;
    while (stream.reader.take(wait_limit)) ++taken;
    const Counters counters = stream.run.counters();
    EXPECT_EQ(counters.records, sent);
    EXPECT_EQ(counters.answered, taken);
    EXPECT_EQ(counters.lost, 4);
    EXPECT_EQ(taken + counters.lost, sent);
  }
}

TEST_P(Stopping, a_new_run_starts_clean_after_an_overflow) {
  const Pipeline pipeline = shallow(1);
  {
    const Stream overflowed(pipeline, options());
    overflowed.fill_up({1});
    overflowed.writer.count_lost();
  }
  Stream stream(pipeline, options());
  EXPECT_TRUE(stream.pump_through_add(2, 1));
  stream.run.stop();
  EXPECT_EQ(stream.run.counters().answered, 2);
  EXPECT_EQ(stream.run.counters().lost, 0);
}

TEST_P(Stopping, wakes_a_waiting_reader) {
  Stream stream(shallow(1), options());
  auto waiting =
      std::async(std::launch::async, [&] { return stream.reader.take(wait_limit).status; });
  stream.run.stop();
  EXPECT_EQ(waiting.get(), Status::ended);
}

TEST_P(Stopping, wakes_a_waiting_writer) {
  Stream stream(shallow(1), options());
  stream.fill_up({1});
  auto waiting =
      std::async(std::launch::async, [&] { return stream.writer.claim(wait_limit).status; });
  stream.run.stop(0ns);
  EXPECT_EQ(waiting.get(), Status::ended);
}

TEST_P(Stopping, a_busy_team_of_three_leaves_at_once) {
  for (u32 round = 0; round < 20; ++round) {
    Stream stream(chain(words(500), "TeamCalls", {{"team_size", 3}}, {.depth = 64}), options());
    for (u32 i = 0; i < 3 * round; ++i) ASSERT_EQ(stream.writer.push(Words(500, i)), Status::ok);
    stream.run.stop(0ns);
    u64 taken = 0;
    while (stream.reader.take(wait_limit)) ++taken;
    EXPECT_EQ(taken + stream.run.counters().lost, 3 * round);
  }
}

TEST_P(Stopping, closing_the_writer_ends_the_run_once_all_is_answered) {
  const Stream stream(shallow(1), options());
  ASSERT_EQ(stream.writer.push(Words{1}), Status::ok);
  stream.writer.close();
  EXPECT_TRUE(stream.run.wait(wait_limit));
  EXPECT_THAT(stream.take_values(), ElementsAre(2));
  EXPECT_EQ(stream.reader.take().status, Status::ended);
}

TEST_P(Stopping, writers_and_readers_outlive_their_run) {
  std::optional<Stream> stream(std::in_place, shallow(1), options());
  const Writer<u32> writer = stream->writer;
  const Reader<u32> reader = stream->reader;
  ASSERT_EQ(writer.push(Words{1}), Status::ok);
  stream->run.stop(wait_limit);
  stream.reset();
  EXPECT_EQ(writer.push(Words{1}), Status::ended);
  EXPECT_THAT(reader.take().values, ElementsAre(2));
  EXPECT_EQ(reader.take().status, Status::ended);
}

}  // namespace
}  // namespace headrace::test
