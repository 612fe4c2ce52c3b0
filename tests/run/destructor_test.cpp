// Tests what becomes of records and errors when a run is destroyed without a stop, or stopped
// twice.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <future>
#include <thread>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Destructors : public InEveryMode {
 protected:
  Destructors() { std::filesystem::create_directories(folder_); }
  ~Destructors() override { std::filesystem::remove_all(folder_); }

  std::string path(const char* name) const { return folder_ / name; }

  RunOptions logged() {
    RunOptions chosen = options();
    chosen.stall_timeout = wait_limit;
    chosen.log = [this](const std::string& line) { lines.push_back(line); };
    return chosen;
  }

  // A source of 1,000 records of one sample, which come so far apart.
  NodeText paced(const char* period) const {
    std::ofstream(path("in.raw")) << std::string(4000, '\0');
    return {"card",
            "file",
            {{"path", path("in.raw")}, {"dtype", "uint32"}, {"shape", 1}, {"period", period}}};
  }

  std::vector<std::string> lines;

 private:
  std::filesystem::path folder_ = testing::TempDir() + "destructors-" + std::to_string(getpid());
};
HEADRACE_IN_EVERY_MODE(Destructors);

TEST_P(Destructors, a_closed_input_reaches_a_slow_sink_whole) {
  ASSERT_EQ(mkfifo(path("pipe").c_str(), 0600), 0);
  auto rows = std::async(std::launch::async, [&] {
    std::ifstream pipe(path("pipe"));
    std::this_thread::sleep_for(500ms);
    return std::count(std::istreambuf_iterator<char>(pipe), {}, '\n');
  });
  {
    const GraphHarness harness(
        graph({input("in", 1000), {"f", "Affine"}, {"out", "jsonl", {{"path", path("pipe")}}}},
              {{"in -> f -> out", {.depth = 64}}}),
        logged());
    for (const Words& record : records_of(40, 1000)) harness.push("in", record);
    harness.close("in");
  }
  EXPECT_EQ(rows.get(), 40);
  EXPECT_THAT(lines, testing::IsEmpty());
}

TEST_P(Destructors, a_closed_input_is_answered_beside_a_source_that_goes_on) {
  std::optional<GraphHarness> harness(
      std::in_place,
      graph({input("in", 1), paced("10ms"), {"mix", "Mix"}, output("out")},
            {{"in -> mix.left -> out", {.depth = 64}}, {"card -> mix.right", {.depth = 1024}}}),
      logged());
  const Reader<u32> reader = harness->run.reader<u32>("out");
  for (const Words& record : counting(40)) harness->push("in", record);
  harness->close("in");
  harness.reset();
  u32 results = 0;
  while (reader.take(wait_limit)) ++results;
  EXPECT_EQ(results, 40);
}

TEST_P(Destructors, an_error_that_no_stop_has_thrown_is_logged) {
  {
    const GraphHarness harness(
        graph({input("in", 1), {"out", "csv", {{"path", "/dev/full"}}}}, {{"in -> out"}}),
        logged());
    std::ignore = harness.run.writer<u32>("in").push(Words{1});
    EXPECT_TRUE(harness.run.wait(wait_limit));
  }
  EXPECT_THAT(lines, testing::ElementsAre(testing::HasSubstr("No space left")));
}

TEST_P(Destructors, a_file_that_was_not_read_to_its_end_is_logged) {
  {
    const GraphHarness harness(
        graph({paced("1000s"), {"out", "csv", {{"path", path("out.csv")}}}}, {{"card -> out"}}),
        logged());
    harness.await([](const Counters& now) { return now.answered == 1; });
  }
  EXPECT_THAT(lines, testing::ElementsAre(testing::HasSubstr("after 1 of 1000 records")));
}

TEST_P(Destructors, a_second_stop_cuts_a_longer_one_short) {
  GraphHarness harness(
      graph({input("in", 2), {"f", "Affine"}, output("out")}, {{"in -> f -> out", {.depth = 2}}}),
      logged());
  for (const Words& record : records_of(4, 2)) harness.push("in", record);
  auto first = std::async(std::launch::async, [&] { harness.run.stop(2 * wait_limit); });
  const Writer<u32> writer = harness.run.writer<u32>("in");
  EXPECT_EQ(writer.push(Words(2), {}, wait_limit), Status::ended);
  auto second = std::async(std::launch::async, [&] { harness.run.stop(); });
  EXPECT_EQ(second.wait_for(wait_limit), std::future_status::ready);
  EXPECT_EQ(first.wait_for(wait_limit), std::future_status::ready);
}

}  // namespace
}  // namespace headrace::test
