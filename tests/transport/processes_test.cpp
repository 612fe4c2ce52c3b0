// Tests that streams between processes give the same results as within one.
#include <random>

#include "process_group.hpp"
#include "support/graphs/random_graph.hpp"

namespace headrace::test {
namespace {

class Processes : public OverProcesses {
 protected:
  static Pipeline through(const char* workers, u32 size, ConnectionOptions there = {}) {
    return spread(
        {input("in", size), {"f", "Affine", {{"gain", 3}, {"process", workers}}}, output("out")},
        {{"in -> f", there}, {"f -> out"}});
  }
};
HEADRACE_ON_EVERY_BACKEND(Processes);

// The sizes give a stamped record, a batched one, the largest that fits a batch, and two that the
// receiver fetches.
TEST_P(Processes, carry_records_of_every_size_through_shallow_rings) {
  for (const u32 size : {1, 3000, 16'240, 16'241, 100'000}) {
    ProcessGroup group(through("left,right", size, {.depth = 3}), shared_machine());
    const Records in = records_of(41, size);
    EXPECT_EQ(group.front.pump(in), answers_of(41, [&](u64 n) { return affine(in[n], 3, 0); }));
    EXPECT_EQ(group.front.stop().answered, 41);
    EXPECT_EQ(group.counters_of("left").answered, 21);
    EXPECT_EQ(group.counters_of("right").answered, 20);
  }
}

TEST_P(Processes, keep_tags_and_timestamps) {
  ProcessGroup group(through("left", 4), shared_machine());
  const Clock::time_point then = Clock::now() - 7s;
  group.front.push("in", {1, 2, 3, 4}, {.tag = ~u64{5}, .timestamp = then});
  const Result<u32> result = group.front.run.reader<u32>("out").take(wait_limit);
  ASSERT_TRUE(result);
  EXPECT_EQ(result.tag, ~u64{5});
  EXPECT_EQ(result.timestamp, then);
}

TEST_P(Processes, may_share_a_stage_with_the_one_that_feeds_it) {
  for (const u32 size : {4, 20'000}) {
    ProcessGroup group(through("front,left", size), shared_machine());
    const Records in = records_of(30, size);
    EXPECT_EQ(group.front.pump(in), answers_of(30, [&](u64 n) { return affine(in[n], 3, 0); }));
    EXPECT_EQ(group.front.stop().answered, 30);
  }
}

TEST_P(Processes, end_a_stream_that_has_fewer_records_than_workers) {
  for (const u32 count : {0, 1}) {
    ProcessGroup group(through("left,right", 1), shared_machine());
    EXPECT_EQ(group.front.pump(counting(count)).size(), count);
    EXPECT_EQ(group.front.stop().answered, count);
    EXPECT_EQ(group.counters_of("right").records, 0);
  }
}

TEST_P(Processes, share_out_the_windows_of_one_signal) {
  ProcessGroup group(through("left,right", 5, {.window = 4, .overlap = 1}), shared_machine());
  const auto window = [](u64 w) {
    Words samples;
    for (u64 i = 3 * w; i < 3 * w + 4; ++i) samples.push_back(u32(3 * (i / 5)));
    return samples;
  };
  EXPECT_EQ(group.front.pump(counting(20, 5)), answers_of(33, window));
}

TEST_P(Processes, hold_the_source_back_while_the_reader_is_away_and_lose_nothing) {
  ProcessGroup group(
      spread({input("in", 2000), {"f", "Affine", {{"process", "left"}}}, output("out")},
             {{"in -> f -> out", {.depth = 4}}}),
      shared_machine());
  const Writer<u32> writer = group.front.run.writer<u32>("in");
  u32 count = 0;
  while (count < 1000 && writer.push(Words(2000, count), {}, 300ms) == Status::ok) ++count;
  EXPECT_LT(count, 100);
  writer.close();
  EXPECT_EQ(group.front.rest("out"), answers_of(count, [](u64 n) { return Words(2000, n); }));
  EXPECT_EQ(group.front.stop().lost, 0);
}

TEST_P(Processes, let_a_remote_tap_drop_without_holding_up_the_main_path) {
  for (const Policy policy : {Policy::drop, Policy::latest}) {
    ProcessGroup group(
        spread({input("in", 500),
                {"f", "Affine", {{"process", "left"}}},
                output("out"),
                output("tap")},
               {{"in -> out"},
                {"in -> f", {.depth = policy == Policy::drop ? 2U : 0U, .policy = policy}},
                {"f -> tap", {.depth = 2}}}),
        shared_machine());
    EXPECT_EQ(group.front.pump(counting(300, 500)).size(), 300);
    const Answers tapped = group.front.rest("tap");
    EXPECT_LT(tapped.size(), 100);
    for (const Answer& answer : tapped) EXPECT_EQ(answer.values, Words(500, answer.sequence));
    EXPECT_EQ(group.front.stop().lost, 0);
  }
}

TEST_P(Processes, all_fail_with_the_reason_when_a_stage_fails_in_one) {
  ProcessGroup group(spread({input("in", 1), {"f", "Guard", {{"process", "left"}}}, output("out")},
                            {{"in -> f -> out"}}),
                     shared_machine());
  for (const Words& record : counting(20))
    std::ignore = group.front.run.writer<u32>("in").push(record);
  EXPECT_EQ(group.front.rest("out", Status::failed).size(), 13);
  EXPECT_THAT(
      [&] { group.front.run.stop(); },
      testing::ThrowsMessage<Error>(testing::ContainsRegex(
          "^process left has failed: f: .*met 13.*; records from 13 on count as unanswered$")));
  EXPECT_THROW(group.counters_of("left"), Error);
}

bool can_be_shared(const NodeText& node, const RandomGraph& random) {
  const auto is_a_window_into_it = [&](const PathText& path) {
    return path.options.window != 0 && path.path.find("> " + node.name) != std::string::npos;
  };
  constexpr std::array stateless{"Affine", "Prefix", "Split", "Route", "Keep", "Select", "Digest"};
  return std::ranges::count(stateless, node.type) != 0 &&
         std::ranges::none_of(random.paths, is_a_window_into_it);
}

TEST_P(Processes, match_numpy_on_random_graphs) {
  std::mt19937 dice(4);
  constexpr std::array names{"front", "left", "right", "left,right", "left,right"};
  std::vector<RandomGraph> graphs = random_graphs(on_gpu());
  std::erase_if(graphs, [](const RandomGraph& random) {
    return std::ranges::any_of(random.paths, [](auto& path) { return path.options.delay; });
  });
  graphs.resize(std::min<u64>(graphs.size(), on_gpu() ? 3 : 40));
  ASSERT_FALSE(graphs.empty());
  for (RandomGraph& random : graphs) {
    for (NodeText& node : random.nodes) {
      if (node.type == "input" || node.type == "output") continue;
      const char* process = names.at(dice() % (can_be_shared(node, random) ? names.size() : 3));
      node.settings.emplace("process", process);
      random.text += node.name + " in " + process + "\n";
    }
    SCOPED_TRACE(random.text);
    ProcessGroup group(spread(random.nodes, random.paths), shared_machine());
    random.expect_numpys_results(group.front);
  }
}

}  // namespace
}  // namespace headrace::test
