// Tests a user's stage whose lanes each work on a part of a record.
#include <gmock/gmock.h>

#include "stages.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

Numbers neighbours_of(const Numbers& record, u32 stride) {
  Numbers sums;
  Numbers differences;
  for (u32 at = 0; at + 1 < record.size(); at += stride) {
    sums.push_back(record[at] + record[at + 1]);
    differences.push_back(record[at] - record[at + 1]);
  }
  sums.insert(sums.end(), differences.begin(), differences.end());
  return sums;
}

class Lanes : public StageTest {
 protected:
  // Short parts travel stamped, and long ones behind a fence.
  static constexpr std::array<u32, 2> sizes{1006, 6002};

  // The parts go to the host, or to another stage.
  static Pipeline in_lanes(u32 size, bool to_stage, u32 stride = 2) {
    std::vector<Step> steps{{"Neighbours", {{"lanes", 3}, {"stride", stride}}}};
    if (to_stage) steps.push_back({"add", {{"amount", 0}, {"replicas", 2}}, {.depth = 2}});
    return row("float32", size, steps);
  }
};

// The small ring goes round more often than a stamp can count.
TEST_P(Lanes, parts_come_together_in_their_planes_on_every_lap) {
  for (const u32 size : sizes) {
    for (const bool to_stage : {false, true}) {
      const StageHarness harness = start(in_lanes(size, to_stage), "float32");
      for (u32 n = 0; n < (to_stage ? 300 : 5); ++n) {
        const Numbers record = noise(size, 0, 1000, n);
        ASSERT_TRUE(same(harness.answer(record), neighbours_of(record, 2))) << size << ", " << n;
      }
    }
  }
}

TEST_P(Lanes, an_odd_count_of_short_elements_reaches_the_host_on_every_lap) {
  for (const std::string type : {"uint8", "int16"}) {
    const StageHarness harness =
        start(row("float32", 1001, {{"convert", {{"to", type}, {"lanes", 3}}}}, 2), type);
    for (u32 n = 0; n < 300; ++n) {
      Numbers record(1001);
      for (u32 i = 0; i < record.size(); ++i)
        record[i] = (7 * i + n) % 250 * (type == "int16" ? -101.0 : 1);
      ASSERT_TRUE(same(harness.answer(record), record)) << type << ", " << n;
    }
  }
}

TEST_P(Lanes, parts_may_read_the_same_samples) {
  const Numbers record = noise(1006, 0, 1000);
  const StageHarness harness = start(in_lanes(1006, false, 1), "float32");
  EXPECT_TRUE(same(harness.answer(record), neighbours_of(record, 1)));
}

TEST_P(Lanes, any_lane_can_flag_or_skip_the_whole_record) {
  for (const u32 size : sizes) {
    const StageHarness harness = start(in_lanes(size, true), "float32");
    for (const u32 at : {0U, size / 4 * 2, size - 2}) {
      Numbers record = noise(size, 0, 1000, at);
      record[at] = Neighbours::skipped;
      // Nothing of an older lap may pass for a part that a marker left unwritten.
      for (u32 n = 0; n < 255; ++n) harness.push(record);
      record[at] = Neighbours::flagged;
      harness.push(record);
      const Reply reply = harness.take();
      EXPECT_EQ(reply.sequence % 256, 255);
      EXPECT_EQ(reply.flags, Neighbours::flag);
      EXPECT_TRUE(same(reply.values, neighbours_of(record, 2)));
    }
    EXPECT_TRUE(harness.finish().empty());
  }
}

TEST_P(Lanes, any_slice_of_a_long_share_can_flag_or_skip_the_whole_record) {
  constexpr u32 size = 150'002;
  const StageHarness harness = start(in_lanes(size, true), "float32");
  for (const u32 at : {0U, size / 4 * 2, size - 2}) {
    Numbers record = noise(size, 0, 1000, at);
    record[at] = Neighbours::skipped;
    harness.push(record);
    record[at] = Neighbours::flagged;
    harness.push(record);
    const Reply reply = harness.take();
    EXPECT_EQ(reply.sequence % 2, 1);
    EXPECT_EQ(reply.flags, Neighbours::flag);
    EXPECT_TRUE(same(reply.values, neighbours_of(record, 2)));
  }
  harness.push(noise(size, 0, 1000));
  EXPECT_EQ(harness.take().flags, 0);
}

TEST_P(Lanes, a_failure_in_one_lane_keeps_the_earlier_results) {
  headrace::Run run(in_lanes(1006, true), options());
  std::vector<float> record(1006, 1);
  ASSERT_EQ(run.writer<float>("in").push(record), Status::ok);
  record[500] = Neighbours::fatal;
  ASSERT_EQ(run.writer<float>("in").push(record), Status::ok);
  EXPECT_EQ(run.reader<float>("out").take(wait_limit).values.size(), 1006);
  EXPECT_EQ(run.reader<float>("out").take(wait_limit).status, Status::failed);
  EXPECT_THAT([&] { run.stop(); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("record 1: item 250 is fatal")));
}

TEST_P(Lanes, parts_outlast_the_ends_of_leases) {
  RunOptions brief = options();
  brief.lease = std::chrono::microseconds(100);
  const StageHarness harness(in_lanes(1006, true), brief, "float32");
  for (u32 n = 0; n < 500; ++n) harness.push(noise(1006, 0, 1000, n));
  const std::vector<Reply> replies = harness.finish();
  ASSERT_EQ(replies.size(), 500);
  for (u32 n = 0; n < 500; ++n) {
    ASSERT_TRUE(same(replies[n].values, neighbours_of(noise(1006, 0, 1000, n), 2))) << n;
  }
}

HEADRACE_ON_EVERY_BACKEND(Lanes);

}  // namespace
}  // namespace headrace::test
