// Tests each node's counters, and the report.
#include <algorithm>
#include <thread>

#include "support/word_stream/stream.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::Not;

using RunCounters = OnEveryBackend;
HEADRACE_ON(all_targets, RunCounters);

// The state of each node, once each has stayed in one state over several samples.
std::string steady_states(const Run& run) {
  const Clock::time_point deadline = Clock::now() + wait_limit;
  for (Counters before = run.counters(); Clock::now() < deadline;) {
    std::this_thread::sleep_for(20ms);
    const Counters now = run.counters();
    const Duration span = now.elapsed - before.elapsed;
    std::string states;
    for (u64 i = 0; i < now.nodes.size() && span > 0ns; ++i) {
      if (now.nodes[i].starved - before.nodes[i].starved == span) states += "starved ";
      if (now.nodes[i].blocked - before.nodes[i].blocked == span) states += "blocked ";
      if (now.nodes[i].working - before.nodes[i].working == span) states += "working ";
    }
    if (std::ranges::count(states, ' ') == std::ssize(now.nodes)) return states;
    before = now;
  }
  return "unsteady";
}

TEST_P(RunCounters, silent_source_starves_every_node) {
  const Stream stream(chain(words(4), "add"), options());
  EXPECT_EQ(steady_states(stream.run), "starved starved starved ");
}

TEST_P(RunCounters, reader_that_stays_away_blocks_every_node_before_it) {
  for (const u32 size : {4, 4000}) {
    const Stream stream(chain(words(size), "add", {}, {.depth = 4}, {.depth = 8}), options());
    stream.answer(Words(size));
    stream.fill_up(Words(size));
    EXPECT_EQ(steady_states(stream.run), "blocked blocked working ") << size;
    const std::vector<NodeCounters> nodes = stream.run.counters().nodes;
    EXPECT_EQ(nodes[1].waiting, 4);
    EXPECT_EQ(nodes[1].capacity, 4);
    EXPECT_EQ(nodes[2].capacity, 8);
    EXPECT_GT(nodes[1].residence, nodes[1].blocked);
  }
}

TEST_P(RunCounters, full_queue_blocks_its_writer) {
  const Stream stream(chain(words(2), "CountUp", {}, {.depth = 4}), options());
  stream.fill_up({200'000, 0});
  const Counters before = stream.run.counters();
  while (stream.run.counters().elapsed == before.elapsed) std::this_thread::sleep_for(1ms);
  EXPECT_GT(stream.run.counters().nodes[1].blocked, before.nodes[1].blocked);
}

TEST_P(RunCounters, losses_are_counted_where_they_happen) {
  Stream stream(chain(words(4), "add", {}, {}, {.depth = 2, .policy = Policy::drop}), options());
  stream.writer.count_lost();
  for (u32 i = 0; i < 10; ++i) ASSERT_EQ(stream.writer.push(Words(4), {}, wait_limit), Status::ok);
  stream.writer.close();
  u64 taken = 0;
  while (stream.reader.take(wait_limit)) ++taken;
  stream.run.stop(wait_limit);
  const Counters counters = stream.run.counters();
  EXPECT_EQ(counters.nodes.front().lost, 1);
  EXPECT_EQ(counters.nodes.front().records, 10);
  EXPECT_EQ(counters.nodes[1].lost, 0);
  EXPECT_EQ(counters.nodes.back().records, taken);
  EXPECT_EQ(counters.nodes.back().lost, 10 - taken);
  EXPECT_EQ(counters.nodes.back().latency.max, counters.latency.max);
  for (const NodeCounters& node : counters.nodes) {
    EXPECT_EQ(node.starved + node.blocked + node.working, counters.elapsed);
  }
}

TEST_P(RunCounters, report_draws_the_first_records_whole_with_their_own_ranges) {
  RunOptions reporting = options();
  reporting.report = true;
  const headrace::Run run(chain({{"dtype", "int32"}, {"shape", 600}, {"max_ranges", 1}}, "peaks"),
                          reporting);
  const Writer<int> writer = run.writer<int>("in");
  const Reader<Peak> reader = run.reader<Peak>("out");
  std::vector<int> record(600);
  record[20] = 7;
  record[500] = 9000;
  for (u32 i = 0; i < 10; ++i) {
    const std::array ranges{Range{i, 30}};
    ASSERT_EQ(writer.push(record, {.ranges = ranges}, wait_limit), Status::ok);
    ASSERT_EQ(reader.take(wait_limit).values.size(), 1);
  }
  const std::string page = run.report();
  EXPECT_THAT(page, HasSubstr("<title>7-30</title>"));
  EXPECT_THAT(page, Not(HasSubstr("<title>8-30</title>")));
  EXPECT_THAT(page, HasSubstr("index 20, height 7,"));
  EXPECT_THAT(page, HasSubstr(">8000<")) << "the sample outside the range sets the scale";
}

TEST_P(RunCounters, report_draws_records_that_lie_in_the_users_buffers) {
  RunOptions reporting = options();
  reporting.report = true;
  const headrace::Run run(chain(words(4, {{"buffers", "host"}}), "add"), reporting);
  const Buffers buffers = run.buffers("in");
  const std::span memory = buffers.allocate(16);
  std::ranges::copy(Words{5000, 5100, 5700, 5300}, reinterpret_cast<u32*>(memory.data()));
  ASSERT_EQ(buffers.submit({memory}, wait_limit), Status::ok);
  EXPECT_THAT(run.report(), HasSubstr(">5600<"));
}

TEST_P(RunCounters, report_that_was_not_asked_for_has_the_plan_but_no_records) {
  const Stream stream(chain(words(4), "add"), options());
  stream.answer(Words(4));
  EXPECT_THAT(stream.run.report(), testing::AllOf(HasSubstr("NODES"), Not(HasSubstr("Record 0"))));
}

}  // namespace
}  // namespace headrace::test
