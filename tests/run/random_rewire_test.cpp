// Rewires random graphs at random moments, beside `set`, stops and full rings, and compares every
// result with a model.
#include <future>
#include <random>
#include <thread>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

// "in", some stages in any order, "last" and "out". A stage's name gives its type.
struct Wiring {
  std::vector<std::string> stages;
  std::optional<u32> tap;  // how many stages come before it
  Pipeline pipeline;
  u64 first = 0;  // its first record
};

Wiring random_wiring(std::mt19937& random, u32 size, const std::string& side) {
  const auto below = [&](u64 count) { return u32(random() % count); };
  Wiring wiring{{"Total_a", "Total_b", "Prefix", "Keep", "Mix"}, {}, {}};
  std::ranges::shuffle(wiring.stages, random);
  wiring.stages.resize(below(5));
  if (below(2) == 0) wiring.tap = below(wiring.stages.size() + 1);

  std::vector<NodeText> nodes{input("in", size), {"last", "Affine"}, output("out")};
  std::vector<PathText> paths;
  std::vector<std::string> names{"in"};
  const auto connect = [&](const std::string& to) {
    const u32 depth = below(2) * 2 * (1 + below(2));
    paths.push_back({names.back() + " -> " + to, {.depth = depth}});
  };
  for (const std::string& name : wiring.stages) {
    nodes.push_back({name, name.substr(0, name.find('_'))});
    if (name == "Prefix") nodes.back().settings = {{"replicas", 1 + below(2)}};
    if (name == "Mix") paths.push_back({"in -> Mix.right"});
    connect(name == "Mix" ? "Mix.left" : name);
    names.push_back(name);
  }
  connect("last");
  paths.push_back({"last -> out", {.depth = 2 + 2 * below(4)}});
  if (wiring.tap) {
    nodes.insert(nodes.end(), {{"tap", "Digest"}, output(side)});
    paths.push_back({names[*wiring.tap] + " -> tap", {.policy = Policy(below(3))}});
    paths.push_back({"tap -> " + side});
  }
  wiring.pipeline = graph(nodes, paths);
  return wiring;
}

// What reaches "last" and leaves the tap, by sequence number.
struct Model {
  Model(const std::vector<Wiring>& wirings, u64 count, u32 size) {
    for (u64 n = 0, next = 0; n < count; ++n) {
      for (; next < wirings.size() && wirings[next].first <= n; ++next) {
        std::erase_if(totals, [&](const auto& total) {
          return std::ranges::count(wirings[next].stages, total.first) == 0;
        });
      }
      pass(wirings[next - 1], n, record_of(n, size));
    }
  }

  void pass(const Wiring& wiring, u64 n, const Words& record) {
    Words values = record;
    for (u32 i = 0;; ++i) {
      if (wiring.tap == i) tapped[n] = digest(values);
      if (i == wiring.stages.size()) break;
      const std::string& name = wiring.stages[i];
      if (name == "Keep" && values[0] % 3 == 0) return;
      if (name == "Prefix") values = prefix(values);
      if (name == "Mix") values = mix(values, record);
      if (!name.starts_with("Total")) continue;
      Words& sums = totals.try_emplace(name, values.size()).first->second;
      for (u64 k = 0; k < sums.size(); ++k) values[k] = sums[k] += values[k] + 1;
    }
    answers.push_back({n, values});
  }

  std::map<std::string, Words> totals;
  Answers answers;
  std::map<u64, Words> tapped;
};

// Changes a run on its own thread, while the caller's feeds it and takes its results.
class Trial {
 public:
  Trial(u32 seed, const RunOptions& options, u32 changes)
      : random_(seed),
        size_(std::array{1U, 70U, 3000U}.at(seed % 3)),
        wirings_{random_wiring(random_, size_, "side0")},
        harness_(wirings_[0].pipeline, options),
        changes_(changes) {
    watch_tap();
  }

  void run(bool stops_early) {
    std::mt19937 pace(random_());
    auto changing = std::async(std::launch::async, [&] { change(); });
    auto setting = std::async(std::launch::async, [&] { set_offsets(); });
    const Writer<u32> writer = harness_.run.writer<u32>("in");
    u64 sent = 0;
    const u32 last_change = stops_early ? pace() % changes_ : changes_;
    for (const auto due = Clock::now() + 10 * wait_limit;
         made_ < last_change && Clock::now() < due;) {
      // A backlog fills the short rings, but must not take long to drain.
      for (u32 burst = pace() % 12; burst > 0 && sent < u64{80} * (made_ + 1); --burst)
        sent += u64{writer.push(record_of(sent, size_), {}, 0ns) == Status::ok};
      if (pace() % 3 == 0) take_results();
      std::this_thread::sleep_for(pace() % 300 * 1us);
    }
    EXPECT_GE(made_, last_change);
    is_ending_ = true;
    auto stopping = std::async(std::launch::async, [&] { return harness_.stop(); });
    while (stopping.wait_for(100us) != std::future_status::ready) take_results();
    changing.get();
    setting.get();
    take_results();
    const Counters counters = stopping.get();
    EXPECT_EQ(counters.records, sent);
    EXPECT_EQ(counters.lost, 0);
    compare(Model(wirings_, sent, size_));
  }

 private:
  void watch_tap() {
    if (!wirings_.back().tap) return;
    const std::scoped_lock lock(mutex_);
    taps_.push_back(harness_.run.reader<u32>("side" + std::to_string(wirings_.size() - 1)));
  }

  void change() try {
    while (made_ < changes_ && !is_ending_) {
      std::this_thread::sleep_for(random_() % 3000 * 1us);
      Wiring next = random_wiring(random_, size_, "side" + std::to_string(wirings_.size()));
      next.first = harness_.run.rewire(next.pipeline, wait_limit);
      wirings_.push_back(next);
      watch_tap();
      ++made_;
    }
  } catch (const Error& error) {
    EXPECT_TRUE(is_ending_) << error.what();
    made_ = changes_;
  }

  // The offset is the version that it makes.
  void set_offsets() try {
    for (u64 version = 1; !is_ending_; ++version, std::this_thread::sleep_for(700us))
      ASSERT_EQ(harness_.run.set("last", {{"offset", version}}, wait_limit), version);
  } catch (const Error& error) {
    EXPECT_TRUE(is_ending_) << error.what();
  }

  void take_results() {
    const auto take_all = [](const Reader<u32>& reader, Answers& answers) {
      while (const Result<u32> result = reader.take(0ns)) {
        answers.push_back({result.sequence,
                           {result.values.begin(), result.values.end()},
                           result.flags,
                           result.version});
      }
    };
    take_all(harness_.run.reader<u32>("out"), answers_);
    const std::scoped_lock lock(mutex_);
    for (const Reader<u32>& tap : taps_) take_all(tap, tapped_);
  }

  void compare(const Model& model) const {
    ASSERT_EQ(answers_.size(), model.answers.size());
    EXPECT_TRUE(std::ranges::is_sorted(answers_, {}, &Answer::version));
    for (u64 i = 0; i < answers_.size(); ++i) {
      const auto& [sequence, values, flags, version, omitted, tag] = model.answers[i];
      ASSERT_EQ(answers_[i], (Answer{sequence, affine(values, 1, u32(answers_[i].version))}));
    }
    for (const Answer& answer : tapped_) ASSERT_EQ(answer.values, model.tapped.at(answer.sequence));
  }

  std::mt19937 random_;
  u32 size_;
  std::vector<Wiring> wirings_;
  GraphHarness harness_;
  u32 changes_;
  std::atomic<u32> made_ = 0;
  std::atomic<bool> is_ending_ = false;
  std::mutex mutex_;
  std::vector<Reader<u32>> taps_;
  Answers answers_;
  Answers tapped_;
};

class RandomRewires : public InEveryMode {};
HEADRACE_IN_EVERY_MODE(RandomRewires);

// On a GPU each new wiring is compiled, which takes about a second.
TEST_P(RandomRewires, every_result_is_the_models) {
  const u32 seeds = on_gpu() ? 3 : 12;
  for (u32 seed = 0; seed < seeds && !HasFailure(); ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    RunOptions chosen = options(seed % 4 != 3);
    chosen.budget = on_gpu() ? 0 : 16;
    Trial(seed, chosen, on_gpu() ? 6 : 10).run(seed % 2 == 1);
  }
}

}  // namespace
}  // namespace headrace::test
