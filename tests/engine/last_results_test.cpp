// Tests that a stage gives what it holds when its stream ends in good order, and only then.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class LastResults : public InEveryMode {
 protected:
  static Pipeline batches(u32 size, Settings batch = {}, Settings source = {}) {
    return graph(
        {input("in", size, std::move(source)), {"batch", "Batch", std::move(batch)}, output("out")},
        {{"in -> batch -> out"}});
  }
};
HEADRACE_IN_EVERY_MODE(LastResults);

TEST_P(LastResults, what_is_left_comes_last_with_the_next_number_and_is_flagged_partial) {
  for (const auto& [size, team_size] : {std::pair(3U, 1), std::pair(5000U, 3)}) {
    GraphHarness harness(batches(size, {{"team_size", team_size}}), options());
    const Answers got = harness.pump(counting(7, size));
    ASSERT_THAT(got, ElementsAre(Answer{3, Words(size, 6)}, Answer{7, Words(size, 15)}));
    EXPECT_EQ(got[0].flags, 0);
    EXPECT_EQ(got[1].flags, RecordFlag::partial);
    EXPECT_EQ(got[1].tag, ~u64{6});
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, 7);
    EXPECT_EQ(counters.filtered, 6);
  }
}

TEST_P(LastResults, a_stage_that_holds_nothing_gives_nothing) {
  for (const u32 count : {0, 8}) {
    GraphHarness harness(batches(1), options());
    EXPECT_EQ(harness.pump(counting(count)).size(), count / 4);
    EXPECT_EQ(harness.stop().filtered, count / 4 * 3);
  }
}

TEST_P(LastResults, a_stop_brings_it_with_the_last_version) {
  GraphHarness harness(batches(1), options());
  harness.push("in", {2});
  const u64 version = harness.run.set("batch", {{"records", 9}});
  harness.push("in", {3});
  harness.stop();
  const Answers got = harness.rest("out");
  ASSERT_THAT(got, ElementsAre(Answer{2, {5}}));
  EXPECT_EQ(got[0].version, version);
}

TEST_P(LastResults, wait_returns_only_once_it_can_be_taken) {
  for (u32 round = 0; round < 5; ++round) {
    const GraphHarness harness(batches(1), options());
    harness.push("in", {round});
    harness.await([](const Counters& counters) { return counters.answered == 1; });
    harness.close("in");
    ASSERT_TRUE(harness.run.wait(wait_limit));
    EXPECT_EQ(harness.run.reader<u32>("out").take(0ns).status, Status::ok);
  }
}

TEST_P(LastResults, each_passes_through_the_later_stages_before_they_give_theirs) {
  for (const bool fuse : {true, false}) {
    const GraphHarness harness(graph({input("in", 2),
                                      {"f", "Affine", {{"offset", 1}}},
                                      {"pairs", "Batch", {{"records", 2}}},
                                      {"g", "Affine", {{"gain", 10}}},
                                      {"triples", "Batch", {{"records", 3}}},
                                      {"h", "Prefix"},
                                      output("out")},
                                     {{"in -> f -> pairs -> g -> triples -> h -> out"}}),
                               options(fuse));
    // The pairs are 3, 7, 11 and 15, and 9 is left.
    EXPECT_THAT(harness.pump(counting(9, 2)),
                ElementsAre(Answer{5, {210, 420}}, Answer{10, {240, 480}}));
  }
}

TEST_P(LastResults, it_reaches_replicas_windows_and_joins) {
  const GraphHarness harness(graph({input("in", 2),
                                    {"a", "Batch"},
                                    {"b", "Batch"},
                                    {"f", "Prefix", {{"replicas", 3}}},
                                    {"both", "Mix"},
                                    {"raw", "Mix"},
                                    output("joined"),
                                    output("unmatched"),
                                    output("cut")},
                                   {{"in -> a -> f -> both.left -> joined"},
                                    {"in -> b -> both.right"},
                                    {"a -> raw.left -> unmatched"},
                                    {"in -> raw.right"},
                                    {"b -> cut", {.window = 1}}}),
                             options());
  auto got = harness.pump({{"in", counting(6, 2)}}, {"joined", "unmatched", "cut"});
  EXPECT_THAT(got["joined"], ElementsAre(Answer{3, {24, 30}}, Answer{6, {36, 45}}));
  EXPECT_THAT(got["unmatched"], ElementsAre(Answer{3, {15, 15}}));
  ASSERT_EQ(got["cut"].size(), 4);
  for (u32 i = 0; i < 4; ++i) EXPECT_EQ(got["cut"][i].flags, i < 2 ? 0 : RecordFlag::partial);
}

TEST_P(LastResults, it_comes_behind_latest_wherever_the_numbers_start) {
  const GraphHarness harness(
      graph({input("in", 1, {{"first_sequence", 5}}), {"batch", "Batch"}, output("out")},
            {{"in -> batch", {.policy = Policy::latest}}, {"batch -> out"}}),
      options());
  EXPECT_THAT(harness.pump({{7}}), ElementsAre(Answer{6, {7}}));
}

TEST_P(LastResults, none_follows_a_failure) {
  GraphHarness harness(
      graph({input("in", 1), {"guard", "Guard"}, {"batch", "Batch"}, output("out")},
            {{"in -> guard"}, {"guard -> batch -> out", {.depth = 4}}}),
      options());
  for (const u32 x : {1, 13}) harness.push("in", {x});
  EXPECT_THAT(harness.rest("out", Status::failed), IsEmpty());
  EXPECT_THROW(harness.run.stop(), Error);
}

}  // namespace
}  // namespace headrace::test
