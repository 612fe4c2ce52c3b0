// Implements `GraphHarness`, graphs from text, and the expected results of the test stages.
#include "graph_harness.hpp"

#include <algorithm>
#include <numeric>
#include <set>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

#include "api/assemble.hpp"
#include "backend/backend_selection.hpp"
#include "tools/plan_report.hpp"

namespace headrace::test {
namespace {

Port port_named(const std::string& text, const char* usual) {
  const std::size_t dot = text.find('.');
  return {text.substr(0, dot), dot == std::string::npos ? usual : text.substr(dot + 1)};
}

Answer answer_in(const Result<u32>& result) {
  return {result.sequence, {result.values.begin(), result.values.end()},
          result.flags,    result.version,
          result.omitted,  result.tag};
}

// GoogleTest reports what a test throws, and ends that test.
void require(Status status, Status wanted, const std::string& node) {
  if (status == wanted) return;
  throw std::runtime_error(node + " gave status " + std::to_string(int(status)));
}

class Pump {
 public:
  Pump(const headrace::Run& run, const GraphHarness::Hook& before_push)
      : run_(run), before_push_(before_push) {}

  // Each returns whether it made progress.
  bool feed(const std::string& source, const Records& records) {
    const Writer<u32> writer = run_.writer<u32>(source);
    u64& next = sent_[source];
    const u64 first = next;
    for (; next < records.size(); ++next) {
      if (records[next].empty()) {
        writer.count_lost();
        continue;
      }
      if (writer.claim(0ns).status == Status::full) return next != first;
      if (before_push_) before_push_(source, next);
      require(writer.push(records[next], {.tag = ~next}), Status::ok, source);
    }
    writer.close();
    fed.insert(source);
    return next != first;
  }

  bool empty(const std::string& sink) {
    const Reader<u32> reader = run_.reader<u32>(sink);
    Answers& taken = answers[sink];
    const u64 first = taken.size();
    Result<u32> result;
    while ((result = reader.take(0ns))) taken.push_back(answer_in(result));
    if (result.status != Status::empty) {
      require(result.status, Status::ended, sink);
      emptied.insert(sink);
    }
    return taken.size() != first;
  }

  std::map<std::string, Answers> answers;
  std::set<std::string> fed;
  std::set<std::string> emptied;

 private:
  const headrace::Run& run_;
  const GraphHarness::Hook& before_push_;
  std::map<std::string, u64> sent_;
};

// Describes a plan as the real one does, but compiles nothing.
class PlanOnlyGpu final : public detail::Executor {
  Backend kind() const override { return Backend::cuda; }
  std::string describe(const detail::Plan& /*plan*/) const override { return "cuda"; }
  detail::Capacity capacity() const override { return {}; }
};

}  // namespace

NodeText input(std::string name, u32 size, Settings more) {
  more.insert({{"dtype", "uint32"}, {"shape", size}});
  return {std::move(name), "input", std::move(more)};
}

NodeText output(std::string name) { return {std::move(name), "output"}; }

Pipeline graph(const std::vector<NodeText>& nodes, const std::vector<PathText>& paths) {
  Pipeline pipeline;
  for (const NodeText& node : nodes) pipeline.add(node.name, node.type, node.settings);
  for (const PathText& path : paths) {
    std::istringstream words(path.path);
    std::string from;
    words >> from;
    Port start = port_named(from, "out");
    for (std::string arrow, to; words >> arrow >> to;) {
      const Port end = port_named(to, "in");
      pipeline.connect(start, end, path.options);
      start = {end.node, "out"};
    }
  }
  return pipeline;
}

Words record_of(u64 sequence, u32 size, u32 seed) {
  Words record(size);
  for (u32 i = 0; i < size; ++i) {
    const u32 mixed = (u32(sequence) * 7919 + i * 97 + seed * 104'729 + 1) * 2654435761U;
    record[i] = mixed ^ mixed >> 15;
  }
  return record;
}

Records records_of(u32 count, u32 size, u32 seed) {
  Records records;
  for (u32 n = 0; n < count; ++n) records.push_back(record_of(n, size, seed));
  return records;
}

Records counting(u32 count, u32 size) {
  Records records;
  for (u32 n = 0; n < count; ++n) records.emplace_back(size, n);
  return records;
}

Words affine(Words record, u32 gain, u32 offset) {
  for (u32& x : record) x = gain * x + offset;
  return record;
}

Words prefix(Words record) {
  std::partial_sum(record.begin(), record.end(), record.begin());
  return record;
}

Words mix(Words left, const Words& right) {
  for (u64 i = 0; i < left.size(); ++i) left[i] += 3 * right[i];
  return left;
}

Words multiples(Words record, u32 of) {
  std::erase_if(record, [of](u32 x) { return x % of != 0; });
  return record;
}

Words digest(const Words& record, u32 length) {
  u32 checksum = 0;
  for (u32 i = 0; i < record.size(); ++i) checksum += record[i] * (2 * i + 1);
  Words values;
  for (u32 i = 0; i < length; ++i) values.push_back(checksum + i * u32(record.size()));
  return values;
}

Words cut(const Words& record, const std::vector<Range>& ranges, u32 unless) {
  Words values;
  for (u32 number = 0; number < ranges.size(); ++number) {
    const Range range = ranges[number];
    if (unless != 0 && record[range.first] % unless == 0) continue;
    for (u32 i = range.first; i <= range.last; ++i)
      values.push_back(record[i] + record[0] + number);
  }
  return values;
}

void PrintTo(const Answer& answer, std::ostream* stream) {
  *stream << answer.sequence << ":";
  for (u64 i = 0; i < answer.values.size() && i < 3; ++i) *stream << " " << answer.values[i];
  if (answer.values.size() > 3) *stream << " ... (" << answer.values.size() << ")";
}

Answers answers_of(u64 count, const std::function<Words(u64)>& make,
                   const std::function<bool(u64)>& is_kept) {
  Answers answers;
  for (u64 n = 0; n < count; ++n) {
    if (!is_kept || is_kept(n)) answers.push_back({n, make(n)});
  }
  return answers;
}

void GraphHarness::push(const std::string& source, const Words& record,
                        const Metadata& metadata) const {
  require(run.writer<u32>(source).push(record, metadata, wait_limit), Status::ok, source);
}

Answer GraphHarness::take(const std::string& sink) const {
  const Result<u32> result = run.reader<u32>(sink).take(wait_limit);
  require(result.status, Status::ok, sink);
  return answer_in(result);
}

Answers GraphHarness::rest(const std::string& sink, Status last) const {
  const Reader<u32> reader = run.reader<u32>(sink);
  Answers answers;
  Result<u32> result;
  while ((result = reader.take(wait_limit))) answers.push_back(answer_in(result));
  require(result.status, last, sink);
  return answers;
}

std::map<std::string, Answers> GraphHarness::pump(const std::map<std::string, Records>& sources,
                                                  const std::vector<std::string>& sinks,
                                                  const Hook& before_push) const {
  Pump pump(run, before_push);
  Clock::time_point deadline = Clock::now() + wait_limit;
  while (pump.fed.size() < sources.size() || pump.emptied.size() < sinks.size()) {
    bool moved = false;
    for (const auto& [name, records] : sources) moved |= pump.feed(name, records);
    for (const std::string& name : sinks) moved |= pump.empty(name);
    if (moved) deadline = Clock::now() + wait_limit;
    if (Clock::now() > deadline) throw std::runtime_error("the run has stalled");
    std::this_thread::yield();
  }
  return std::move(pump.answers);
}

Answers GraphHarness::pump(const Records& records, const Hook& before_push) const {
  return pump({{"in", records}}, {"out"}, before_push).at("out");
}

void GraphHarness::await(const std::function<bool(const Counters&)>& test) const {
  const Clock::time_point deadline = Clock::now() + wait_limit;
  while (!test(run.counters())) {
    if (Clock::now() > deadline) throw std::runtime_error("the counters never got there");
    std::this_thread::sleep_for(200us);
  }
}

Counters GraphHarness::stop(Duration deadline) {
  run.stop(deadline);
  Counters counters = run.counters();
  EXPECT_EQ(counters.records, counters.answered + counters.dropped + counters.lost);
  return counters;
}

ConnectionCounters connection(const Counters& counters, const std::string& name) {
  const auto found = std::ranges::find(counters.connections, name, &ConnectionCounters::name);
  if (found == counters.connections.end()) throw std::runtime_error(name + " is not counted");
  return *found;
}

void InEveryMode::SetUp() {
  if (const std::string reason = absence_of(GetParam().first); !reason.empty()) {
    GTEST_SKIP() << reason;
  }
}

RunOptions InEveryMode::options(bool fuse) {
  return {.backend = GetParam().first,
          .mode = GetParam().second,
          .lease = 500us,
          .fuse = fuse,
          .stall_timeout = wait_limit};
}

std::string mode_name(const testing::TestParamInfo<InEveryMode::ParamType>& info) {
  if (info.param.first == Backend::cpu) return "cpu";
  return info.param.second == Mode::launch ? "cuda_launch" : "cuda";
}

std::string gpu_plan(const Pipeline& pipeline, const RunOptions& options) {
  using namespace detail;
  const Machine machine{{.most_units = 64}, {{gpu_capacity(options)}}};
  const Plan plan = make_plan(assemble(GraphAccess::of(pipeline)).checked, machine, options.fuse);
  Executors executors{std::make_unique<PlanOnlyGpu>()};
  executors.gpus.push_back(std::make_unique<PlanOnlyGpu>());
  std::string text = report_plan(plan, executors, PlanFormat::text);
  text.erase(std::ranges::unique(text, [](char a, char b) { return a == ' ' && b == ' '; }).begin(),
             text.end());
  return text;
}

}  // namespace headrace::test
