// Tests launched nodes on the CPU, their plans for a GPU, and results in a GPU's memory.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::ThrowsMessage;

void reverse(const Launch& launch) {
  std::ranges::reverse_copy(launch.record_as<u32>(), launch.result_as<u32>().begin());
}

// The node "own" is launched.
Pipeline with_launched(LaunchFunction function, const std::vector<NodeText>& nodes,
                       const std::vector<std::string>& row, Settings settings = {}) {
  Pipeline pipeline = graph(nodes, {});
  pipeline.add_launched("own", std::move(function), std::move(settings));
  for (u64 i = 1; i < row.size(); ++i) pipeline.connect({row[i - 1], "out"}, {row[i], "in"});
  return pipeline;
}

Pipeline between_stages(LaunchFunction function, u32 size, Settings settings = {}) {
  return with_launched(std::move(function),
                       {input("in", size), {"keep", "Keep"}, {"sum", "Prefix"}, output("out")},
                       {"in", "keep", "own", "sum", "out"}, std::move(settings));
}

class Launched : public InEveryMode {};
HEADRACE_IN_EVERY_MODE(Launched);

TEST_P(Launched, a_function_on_the_cpu_gets_each_record_that_is_not_filtered_out) {
  for (const u32 size : {3, 50'000}) {
    GraphHarness harness(between_stages(reverse, size, {{"backend", "cpu"}}), options());
    const Records in = records_of(60, size);
    EXPECT_EQ(harness.pump(in),
              answers_of(
                  60, [&](u64 n) { return prefix({in[n].rbegin(), in[n].rend()}); },
                  [&](u64 n) { return in[n][0] % 3 != 0; }));
    EXPECT_EQ(harness.stop().answered, 60);
  }
}

TEST_P(Launched, an_exception_fails_the_run_with_the_nodes_name) {
  const auto fail = [](const Launch& /*launch*/) { throw std::runtime_error("no plan"); };
  const auto run = [&] {
    GraphHarness harness(between_stages(fail, 1), options());
    harness.push("in", {1});
    harness.rest("out", Status::failed);
    harness.run.stop();
  };
  EXPECT_THAT(run, ThrowsMessage<Error>(testing::StartsWith("own: no plan")));
}

TEST(LaunchedNode, a_saturated_record_is_flagged) {
  const GraphHarness harness(
      with_launched(reverse, {input("in", 2, {{"full_scale", 4095}}), output("out")},
                    {"in", "own", "out"}),
      {.backend = Backend::cpu});
  const Answers answers = harness.pump({{1, 2}, {1, 4095}});
  EXPECT_EQ(answers.at(0).flags, 0);
  EXPECT_EQ(answers.at(1).flags, RecordFlag::saturated);
}

TEST(LaunchedNode, its_records_stay_on_the_gpu_between_two_stages) {
  EXPECT_THAT(
      gpu_plan(between_stages(reverse, 4, {{"shape", 8}})),
      AllOf(HasSubstr("own launched gpu launches"), HasSubstr("keep -> own 4 uint32 4 slots gpu"),
            HasSubstr("own -> sum 8 uint32 4 slots gpu")));
}

TEST(LaunchedNode, records_that_vary_in_length_are_refused) {
  const Pipeline pipeline = with_launched(
      reverse, {input("in", 4), {"pick", "Select"}, output("out")}, {"in", "pick", "own", "out"});
  EXPECT_THAT([&] { gpu_plan(pipeline); }, ThrowsMessage<InputError>(HasSubstr("of one length")));
}

Pipeline to_gpu(const std::string& path, u32 size = 4, ConnectionOptions options = {}) {
  std::vector<NodeText> nodes{input("in", size), {"out", "output", {{"buffers", "gpu"}}}};
  if (!path.empty()) nodes.push_back({"stage", path});
  return graph(nodes, {{path.empty() ? "in -> out" : "in -> stage -> out", options}});
}

TEST(GpuResults, they_lie_on_the_gpu_whatever_feeds_them) {
  for (const char* stage : {"Affine", ""}) {
    for (const Policy policy : {Policy::block, Policy::latest}) {
      EXPECT_THAT(gpu_plan(to_gpu(stage, 4, {.policy = policy})),
                  ContainsRegex("-> out 4 uint32 [0-9]+ slots(, latest)? gpu"));
    }
  }
  EXPECT_THAT([] { gpu_plan(to_gpu("Select")); },
              ThrowsMessage<InputError>(HasSubstr("fixed count of numbers")));
}

TEST_P(Launched, results_in_gpu_memory_are_kept_until_they_are_released) {
  if (!on_gpu()) GTEST_SKIP() << "the CPU has no such memory";
  for (const u32 size : {3, 100'000}) {
    const GraphHarness harness(to_gpu("Affine", size, {.depth = 8}), options());
    const Reader<u32> reader = harness.run.reader<u32>("out");
    for (u32 first = 0; first < 24; first += 6) {
      ASSERT_TRUE(reader.keep_results(true));
      std::vector<std::span<const u32>> kept;
      for (u32 n = first; n < first + 6; ++n) {
        harness.push("in", record_of(n, size));
        kept.push_back(reader.take(wait_limit).values);
      }
      for (u32 n = 0; n < 6; ++n) {
        const Settings copy = with_own_arrays("", {{"", Value::on_gpu(kept[n].data(), size)}});
        const auto* values = static_cast<const u32*>(copy.at("").typed_array()->data);
        EXPECT_EQ(Words(values, values + size), record_of(first + n, size));
      }
      reader.keep_results(false);
    }
  }
}

}  // namespace
}  // namespace headrace::test
