// Tests live parameters in a run of several processes.

#include "process_group.hpp"

namespace headrace::test {
namespace {

class CrossProcessParameters : public OverProcesses {
 protected:
  static Pipeline shared_by(const char* workers) {
    return spread({input("in", 1), {"f", "Affine", {{"process", workers}}}, output("out")},
                  {{"in -> f -> out"}});
  }

  // One for each worker, and as many again.
  static void expect_next(const ProcessGroup& group, u32 value, u64 version) {
    for (u32 n = 0; n < 4; ++n) group.front.push("in", {1});
    for (u32 n = 0; n < 4; ++n) {
      const Answer answer = group.front.take("out");
      EXPECT_EQ(answer.values, Words{value});
      EXPECT_EQ(answer.version, version);
    }
  }
};
HEADRACE_ON_EVERY_BACKEND(CrossProcessParameters);

TEST_P(CrossProcessParameters, reach_every_worker_from_the_next_record_on_whichever_is_asked) {
  ProcessGroup group(shared_by("front,left,right"), shared_machine());
  u32 version = 0;
  for (const char* asked : {"right", "front", "left"}) {
    for (u32 n = 0; n < 5; ++n) group.front.push("in", {1});
    EXPECT_EQ(group.run_of(asked).set("f", {{"offset", version + 1}}), version + 1);
    for (u32 n = 0; n < 5; ++n) EXPECT_EQ(group.front.take("out").values, Words{1 + version});
    ++version;
    expect_next(group, 1 + version, version);
  }
}

// Each process's change also sets a stage of its own, so that a result shows if it is mixed.
TEST_P(CrossProcessParameters, fall_whole_on_one_record_while_two_processes_ask_at_once) {
  ProcessGroup group(spread({input("in", 1),
                             {"before", "Affine"},
                             {"f", "Affine", {{"process", "front,left,right"}}},
                             {"after", "Affine", {{"process", "right"}}},
                             output("out")},
                            {{"in -> before -> f -> after -> out", {.depth = 4}}}),
                     shared_machine());
  constexpr u32 rounds = 40;
  const auto ask = [&](const char* process, const char* own, const char* shared) {
    std::map<u64, u32> by_version{{0, 0}};
    for (u32 n = 1; n <= rounds; ++n) {
      const Settings value{{shared, shared == std::string("gain") ? n + 1 : 1000 * n}};
      by_version[group.run_of(process).set({{own, {{"offset", n}}}, {"f", value}}, wait_limit)] = n;
    }
    return by_version;
  };
  auto fronts = std::async(std::launch::async, ask, "front", "before", "gain");
  auto rights = std::async(std::launch::async, ask, "right", "after", "offset");
  Answers answers;
  const Clock::time_point deadline = Clock::now() + wait_limit;
  for (u32 n = 0; n < 3; ++n) group.front.push("in", {1});
  while (answers.empty() || answers.back().version < 2 * rounds) {
    group.front.push("in", {1});
    answers.push_back(group.front.take("out"));
    ASSERT_LT(Clock::now(), deadline);
  }
  const std::array changes{fronts.get(), rights.get()};
  EXPECT_TRUE(std::ranges::is_sorted(answers, {}, &Answer::version));
  for (const Answer& answer : answers) {
    const u32 front = std::prev(changes[0].upper_bound(answer.version))->second;
    const u32 right = std::prev(changes[1].upper_bound(answer.version))->second;
    ASSERT_EQ(answer.values, Words{(1 + front) * (1 + front) + 1001 * right}) << answer.sequence;
  }
}

TEST_P(CrossProcessParameters, that_no_record_uses_take_no_room) {
  ProcessGroup group(shared_by("left,right"), shared_machine());
  group.run_of("left").set("f", {{"gain", 7}});
  expect_next(group, 7, 1);
  for (u32 n = 2; n <= 300; ++n) ASSERT_EQ(group.run_of("left").set("f", {{"gain", n}}, 0s), n);
  expect_next(group, 300, 300);
}

// `left` has written its new gain by the time that `right` finds the range too long.
TEST_P(CrossProcessParameters, are_void_everywhere_if_one_process_refuses) {
  ProcessGroup group(spread({input("in", 1),
                             {"f", "Affine", {{"process", "left,right"}}},
                             {"cut", "Cut", {{"process", "right"}, {"ranges", "0-0"}}},
                             output("out")},
                            {{"in -> f -> cut -> out"}}),
                     shared_machine());
  EXPECT_THROW(group.run_of("right").set({{"f", {{"gain", 5}}}, {"cut", {{"ranges", "0-9"}}}}),
               InputError);
  EXPECT_EQ(group.run_of("left").set("f", {{"offset", 2}}), 1);
  expect_next(group, cut({3}, {{0, 0}})[0], 1);
}

TEST_P(CrossProcessParameters, are_kept_for_records_that_have_yet_to_cross) {
  ProcessGroup group(spread({input("in", 1),
                             {"wait", "Affine"},
                             {"f", "Affine", {{"process", "left,right"}}},
                             output("out")},
                            {{"in -> wait", {.depth = 64}}, {"wait -> f -> out", {.depth = 2}}}),
                     shared_machine());
  for (u32 n = 0; n < 60; ++n) {
    group.run_of("right").set("f", {{"gain", 0}});
    group.run_of("left").set("f", {{"gain", n}});
    group.front.push("in", {1});
  }
  group.front.close("in");
  EXPECT_EQ(group.front.rest("out"), answers_of(60, [](u64 n) { return Words{u32(n)}; }));
}

}  // namespace
}  // namespace headrace::test
