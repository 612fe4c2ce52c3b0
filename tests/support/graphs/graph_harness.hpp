// Builds graphs of uint32 records from text, feeds them, and collects their results.
#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "support/backends.hpp"

namespace headrace::test {

using namespace std::chrono_literals;
using Words = std::vector<u32>;
// By sequence number. An empty one is given up at its source.
using Records = std::vector<Words>;

struct NodeText {
  std::string name;
  std::string type;
  Settings settings = {};
};

// `path` is as in "in -> split.even -> mix.left", and `options` hold for each of its arrows.
struct PathText {
  std::string path;
  ConnectionOptions options = {};
};

NodeText input(std::string name, u32 size, Settings more = {});
NodeText output(std::string name);
Pipeline graph(const std::vector<NodeText>& nodes, const std::vector<PathText>& paths);

// Samples differ with every seed, record and place, so that a stale one shows.
Words record_of(u64 sequence, u32 size, u32 seed = 0);
Records records_of(u32 count, u32 size, u32 seed = 0);
// Record n holds `size` samples of n.
Records counting(u32 count, u32 size = 1);

// The expected results of the stages of these names, in stages.hpp.
Words affine(Words record, u32 gain, u32 offset);
Words prefix(Words record);
Words mix(Words left, const Words& right);
Words multiples(Words record, u32 of);
Words digest(const Words& record, u32 length = 2);
Words cut(const Words& record, const std::vector<Range>& ranges, u32 unless = 0);

// A result. Two are equal if their sequence numbers and values are.
struct Answer {
  u64 sequence;
  Words values;
  u32 flags = 0;
  u64 version = 0;
  u64 omitted = 0;
  u64 tag = 0;

  bool operator==(const Answer& other) const {
    return sequence == other.sequence && values == other.values;
  }
};
using Answers = std::vector<Answer>;

void PrintTo(const Answer& answer, std::ostream* stream);

// `make(n)` for each n below `count` that `is_kept`, if that is given.
Answers answers_of(u64 count, const std::function<Words(u64)>& make,
                   const std::function<bool(u64)>& is_kept = {});

// A run whose every wait has a deadline, and fails the test when that passes.
class GraphHarness {
 public:
  GraphHarness(const Pipeline& pipeline, const RunOptions& options) : run(pipeline, options) {}

  void push(const std::string& source, const Words& record, const Metadata& metadata = {}) const;
  void close(const std::string& source) const { run.writer<u32>(source).close(); }
  Answer take(const std::string& sink) const;
  // All results up to the status `last`.
  Answers rest(const std::string& sink, Status last = Status::ended) const;

  // Keeps the sources' rings full, closes each after its records, and returns all that the sinks
  // give. `before_push(source, sequence)` is called once for each record that has found room.
  using Hook = std::function<void(const std::string& source, u64 sequence)>;
  std::map<std::string, Answers> pump(const std::map<std::string, Records>& sources,
                                      const std::vector<std::string>& sinks,
                                      const Hook& before_push = {}) const;
  // The same from "in" to "out".
  Answers pump(const Records& records, const Hook& before_push = {}) const;

  // Waits until the counters pass the test.
  void await(const std::function<bool(const Counters&)>& test) const;
  // Stops the run, and checks that each record is accounted for.
  Counters stop(Duration deadline = wait_limit);

  headrace::Run run;
};

ConnectionCounters connection(const Counters& counters, const std::string& name);

// Runs one test body on each back end, and on a GPU in each mode. Leases are so short that every
// test meets hand-overs.
class InEveryMode : public testing::TestWithParam<std::pair<Backend, Mode>> {
 protected:
  void SetUp() override;

  static bool on_gpu() { return GetParam().first != Backend::cpu; }
  static RunOptions options(bool fuse = true);
};

std::string mode_name(const testing::TestParamInfo<InEveryMode::ParamType>& info);

// The plan for a GPU, as text with single spaces. No kernel is compiled for it.
std::string gpu_plan(const Pipeline& pipeline, const RunOptions& options = {});

}  // namespace headrace::test

#define HEADRACE_IN_EVERY_MODE(Suite)                                                \
  INSTANTIATE_TEST_SUITE_P(, Suite,                                                  \
                           testing::Values(std::pair(Backend::cpu, Mode::resident),  \
                                           std::pair(Backend::cuda, Mode::resident), \
                                           std::pair(Backend::cuda, Mode::launch)),  \
                           mode_name)
