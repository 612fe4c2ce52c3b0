// Tests a connection's depth, and its policy for a reader that falls behind.
#include <algorithm>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Policies : public InEveryMode {
 protected:
  static constexpr ConnectionOptions dropping{.depth = 4, .policy = Policy::drop};
  static constexpr ConnectionOptions newest{.policy = Policy::latest};

  static Pipeline tapped(u32 size, const ConnectionOptions& tap) {
    return graph({input("in", size), {"f", "Affine"}, output("out"), output("tap")},
                 {{"in -> f -> out", {.depth = 2}}, {"f -> tap", tap}});
  }

  static Answers all_of(const Records& records) {
    return answers_of(records.size(), [&](u64 n) { return records[n]; });
  }

  // Whole, in order, and flagged exactly where some are missing.
  static void expect_some_of(const Answers& got, const std::function<Words(u64)>& make) {
    u64 next = 0;
    for (const Answer& answer : got) {
      ASSERT_GE(answer.sequence, next);
      ASSERT_EQ(answer.values, make(answer.sequence)) << answer.sequence;
      ASSERT_EQ(answer.flags, answer.sequence == next ? 0 : RecordFlag::after_loss);
      next = answer.sequence + 1;
    }
  }

  // Pushes until there has been no room for a while, but at least `least` records.
  static u64 fill_up(const GraphHarness& harness, u64 least) {
    u64 count = 0;
    for (; count < least; ++count) harness.push("in", {0});
    while (harness.run.writer<u32>("in").push(Words{0}, {}, 20ms) == Status::ok) ++count;
    return count;
  }
};
HEADRACE_IN_EVERY_MODE(Policies);

TEST_P(Policies, blocking_rings_hold_as_many_records_as_their_depths_say) {
  const GraphHarness harness(
      graph({input("in", 1), {"f", "Affine"}, {"g", "Affine"}, output("out")},
            {{"in -> f", {.depth = 2}}, {"f -> g", {.depth = 3}}, {"g -> out", {.depth = 5}}}),
      options());
  EXPECT_EQ(fill_up(harness, 10), 10);
  harness.close("in");
  EXPECT_EQ(harness.rest("out").size(), 10);
}

TEST_P(Policies, a_tap_leaves_the_main_paths_depth_as_it_is) {
  const GraphHarness harness(graph({input("in", 1), output("out"), output("tap")},
                                   {{"in -> out", {.depth = 3}}, {"in -> tap", dropping}}),
                             options());
  EXPECT_EQ(fill_up(harness, 3), 3);
}

TEST_P(Policies, an_unread_tap_that_drops_keeps_the_first_records) {
  for (const u32 size : {2, 600}) {
    GraphHarness harness(tapped(size, dropping), options());
    const Records in = records_of(300, size);
    EXPECT_EQ(harness.pump(in), all_of(in));
    EXPECT_TRUE(harness.run.wait(wait_limit));
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, 300);
    EXPECT_EQ(connection(counters, "f -> tap").dropped, 296);
    EXPECT_EQ(harness.rest("tap"), all_of({in.begin(), in.begin() + 4}));
  }
}

TEST_P(Policies, an_unread_tap_of_the_latest_keeps_the_last_record) {
  for (const u32 size : {2, 600}) {
    GraphHarness harness(tapped(size, newest), options());
    const Records in = records_of(300, size);
    EXPECT_EQ(harness.pump(in), all_of(in));
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, 300);
    EXPECT_EQ(connection(counters, "f -> tap").dropped, 299);
    EXPECT_EQ(harness.rest("tap"), (Answers{{299, in[299]}}));
  }
}

TEST_P(Policies, a_tap_that_is_read_gives_whole_records_and_counts_the_rest) {
  for (const ConnectionOptions& tap : {dropping, newest}) {
    for (const u32 size : {2, 600}) {
      GraphHarness harness(tapped(size, tap), options());
      const Records in = records_of(1500, size);
      Answers seen;
      const Answers got = harness.pump(in, [&](const std::string& /*source*/, u64 n) {
        const Result<u32> result =
            n % 3 == 0 ? harness.run.reader<u32>("tap").take(0ns) : Result<u32>{};
        if (!result) return;
        seen.push_back(
            {result.sequence, {result.values.begin(), result.values.end()}, result.flags});
      });
      EXPECT_EQ(got, all_of(in));
      std::ranges::move(harness.rest("tap"), std::back_inserter(seen));
      expect_some_of(seen, [&](u64 n) { return in[n]; });
      EXPECT_EQ(seen.size() + connection(harness.stop(), "f -> tap").dropped, 1500);
    }
  }
}

TEST_P(Policies, a_stalled_stage_behind_a_tap_stalls_nothing_else) {
  for (const ConnectionOptions& tap : {dropping, newest}) {
    GraphHarness harness(
        graph(
            {input("in", 600), {"f", "Affine"}, {"slow", "Prefix"}, output("out"), output("tap")},
            {{"in -> f -> out", {.depth = 2}}, {"in -> slow", tap}, {"slow -> tap", {.depth = 2}}}),
        options());
    const Records in = records_of(300, 600);
    EXPECT_EQ(harness.pump(in), all_of(in));
    const Counters counters = harness.stop(5ms);
    const Answers seen = harness.rest("tap");
    expect_some_of(seen, [&](u64 n) { return prefix(in[n]); });
    EXPECT_EQ(counters.answered, 300);
    EXPECT_EQ(seen.size() + connection(counters, "in -> slow").dropped, 300);
  }
}

TEST_P(Policies, a_source_with_one_lossy_connection_never_waits) {
  for (const ConnectionOptions& lossy : {dropping, newest}) {
    GraphHarness harness(graph({input("in", 600), {"f", "Prefix"}, output("out")},
                               {{"in -> f", lossy}, {"f -> out", {.depth = 2}}}),
                         options());
    const Records in = records_of(500, 600);
    const Writer<u32> writer = harness.run.writer<u32>("in");
    for (const Words& record : in) ASSERT_EQ(writer.push(record, {}, 0ns), Status::ok);
    writer.close();
    const Answers got = harness.rest("out");
    expect_some_of(got, [&](u64 n) { return prefix(in[n]); });
    EXPECT_LE(got.size(), 6);
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, got.size());
    EXPECT_EQ(counters.dropped, 500 - got.size());
    EXPECT_EQ(connection(counters, "in -> f").dropped, counters.dropped);
  }
}

TEST_P(Policies, the_latest_is_never_a_record_that_was_filtered_out) {
  GraphHarness harness(graph({input("in", 1), {"keep", "Keep"}, output("out")},
                             {{"in -> keep"}, {"keep -> out", newest}}),
                       options());
  harness.pump({{"in", {{1}, {2}, {3}, {6}}}}, {});
  const Counters counters = harness.stop();
  EXPECT_EQ(harness.rest("out"), (Answers{{1, {2}}}));
  EXPECT_EQ(counters.dropped, 1);
  EXPECT_EQ(counters.answered, 3);
}

TEST_P(Policies, a_tap_takes_the_pieces_of_ranges_whole) {
  const std::vector<Range> ranges{{10, 400}, {0, 2}, {7, 7}};
  for (const ConnectionOptions& tap : {dropping, newest}) {
    GraphHarness harness(graph({input("in", 600),
                                {"cut", "Cut", {{"ranges", ranges}, {"lanes", 2}, {"unless", 3}}},
                                output("out"),
                                output("tap")},
                               {{"in -> cut -> out", {.depth = 8}}, {"cut -> tap", tap}}),
                         options());
    const Records in = records_of(300, 600);
    const auto pieces = [&](u64 n) { return cut(in[n], ranges, 3); };
    auto got = harness.pump({{"in", in}}, {"out", "tap"});
    EXPECT_EQ(got["out"], answers_of(300, pieces));
    expect_some_of(got["tap"], pieces);
    EXPECT_EQ(got["tap"].size() + connection(harness.stop(), "cut -> tap").dropped, 300);
  }
}

}  // namespace
}  // namespace headrace::test
