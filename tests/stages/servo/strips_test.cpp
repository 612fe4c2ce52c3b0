// Tests frames that are published in strips, while they are still being written.
#include <algorithm>
#include <thread>

#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

class Strips : public StageTest {
 protected:
  static constexpr Shape frame{301, 211};

  // Each result is the frame plus `amount`.
  static headrace::Run adding(u32 lanes = 9) {
    return headrace::Run(
        row("uint16", frame, {{"add", {{"amount", 1}, {"lanes", lanes}}, {.depth = 2}}}),
        options());
  }

  static u16 pixel(u32 number, u32 index) { return u16(number * 1000 + index % 997); }

  // Writes and publishes strips of `length`, up to `limit`.
  static void write(const headrace::Run& run, u32 number, u32 length, u32 limit = frame.size()) {
    const Writer<u16> writer = run.writer<u16>("in");
    const Slot<u16> slot = writer.claim(wait_limit);
    ASSERT_TRUE(slot);
    for (u32 done = 0; done < limit; std::this_thread::yield()) {
      for (const u32 end = std::min(done + length, limit); done < end; ++done) {
        slot.samples[done] = pixel(number, done);
      }
      ASSERT_EQ(writer.publish_strip(done), Status::ok);
    }
  }

  static Result<u16> expect_frame(const headrace::Run& run, u32 number, u32 added = 1) {
    const Result<u16> result = run.reader<u16>("out").take(wait_limit);
    Numbers wanted;
    for (u32 i = 0; i < frame.size(); ++i) wanted.push_back(pixel(number, i) + added);
    EXPECT_EQ(result.sequence, number);
    EXPECT_TRUE(same({result.values.begin(), result.values.end()}, wanted));
    return result;
  }
};

// The slot still holds an older frame, which a lane that began too soon would read.
TEST_P(Strips, strips_of_any_length_give_the_whole_frames_result) {
  for (const u32 lanes : {9, 3, 1}) {
    const headrace::Run run = adding(lanes);
    u32 number = 0;
    for (const u32 length : {211U, 5000U, 7040U, 777U, frame.size()}) {
      write(run, number, length);
      ASSERT_EQ(run.writer<u16>("in").publish({.tag = length}), Status::ok);
      EXPECT_EQ(expect_frame(run, number++).tag, length);
    }
  }
}

TEST_P(Strips, a_frame_has_no_result_before_it_is_published) {
  const headrace::Run run = adding();
  write(run, 0, 5000);
  EXPECT_EQ(run.reader<u16>("out").take(std::chrono::milliseconds(20)).status, Status::empty);
  ASSERT_EQ(run.writer<u16>("in").publish(), Status::ok);
  expect_frame(run, 0);
}

TEST_P(Strips, a_frame_keeps_the_parameters_of_its_first_strip) {
  const headrace::Run run = adding();
  write(run, 0, 5000);
  run.set("stage", {{"amount", 5}});
  ASSERT_EQ(run.writer<u16>("in").publish(), Status::ok);
  EXPECT_EQ(expect_frame(run, 0).version, 0);
  write(run, 1, 5000);
  ASSERT_EQ(run.writer<u16>("in").publish(), Status::ok);
  EXPECT_EQ(expect_frame(run, 1, 5).version, 1);
}

TEST_P(Strips, a_frame_that_is_given_up_is_lost_and_the_next_is_right) {
  headrace::Run run = adding();
  write(run, 0, 5000, 30'000);
  run.writer<u16>("in").count_lost();
  write(run, 1, 5000);
  ASSERT_EQ(run.writer<u16>("in").publish(), Status::ok);
  EXPECT_EQ(expect_frame(run, 1).flags, RecordFlag::after_loss);
  run.stop(wait_limit);
  const Counters counters = run.counters();
  EXPECT_EQ(counters.records, 2);
  EXPECT_EQ(counters.answered, 1);
  EXPECT_EQ(counters.lost, 1);
  EXPECT_EQ(counters.filtered, 0);
}

TEST_P(Strips, a_stream_can_end_in_mid_frame) {
  const headrace::Run run = adding();
  write(run, 0, 5000);
  ASSERT_EQ(run.writer<u16>("in").publish(), Status::ok);
  write(run, 1, 5000, 30'000);
  run.writer<u16>("in").close();
  expect_frame(run, 0);
  EXPECT_EQ(run.reader<u16>("out").take(wait_limit).status, Status::ended);
  EXPECT_TRUE(run.wait(wait_limit));
}

TEST_P(Strips, a_strip_needs_a_claimed_slot_that_holds_it) {
  const headrace::Run run = adding();
  const Writer<u16> writer = run.writer<u16>("in");
  EXPECT_EQ(writer.publish_strip(1), Status::invalid);
  write(run, 0, 5000);
  EXPECT_EQ(writer.publish_strip(frame.size() + 1), Status::invalid);
  EXPECT_EQ(writer.push(std::vector<u16>(frame.size())), Status::invalid);
  ASSERT_EQ(writer.publish(), Status::ok);
  expect_frame(run, 0);
}

HEADRACE_ON_EVERY_BACKEND(Strips);

}  // namespace
}  // namespace headrace::test
