// Tests plans with stages on several GPUs. In the tests that run one, two grids on one GPU stand
// for two GPUs.
#include <cstdlib>
#include <random>

#include "api/assemble.hpp"
#include "backend/backend_selection.hpp"
#include "support/graphs/random_graph.hpp"

namespace headrace::test {
namespace {

Pipeline there_and_back(u32 size) {
  return graph({input("in", size),
                {"f", "Affine", {{"gain", 3}}},
                {"g", "Prefix", {{"device", 1}}},
                {"h", "Affine", {{"offset", 1}}},
                output("out")},
               {{"in -> f"}, {"f -> g -> h", {.depth = 3}}, {"h -> out"}});
}

// The grid of each staged role, and of each ring: 0 for the host.
std::pair<Words, Words> places_in(const Pipeline& pipeline,
                                  const std::vector<u32>& peers_of_first) {
  using namespace detail;
  const Machine machine{{}, {{gpu_capacity({}), 0, peers_of_first}, {gpu_capacity({}), 1, {1}}}};
  const Plan plan = make_plan(assemble(GraphAccess::of(pipeline)).checked, machine, true);
  std::pair<Words, Words> places;
  for (const RolePlan& role : plan.roles) {
    if (plan.is_staged(role)) places.first.push_back(role.gpu);
  }
  for (const RingPlan& ring : plan.rings) places.second.push_back(ring.spec.gpu);
  return places;
}

TEST(DevicePlans, a_ring_between_peers_lies_with_its_reader) {
  EXPECT_EQ(places_in(there_and_back(8), {2}), std::pair(Words{1, 2, 1}, Words{0, 2, 1, 0}));
}

TEST(DevicePlans, a_ring_to_a_gpu_without_peer_access_lies_in_host_memory) {
  EXPECT_EQ(places_in(there_and_back(8), {}).second, (Words{0, 0, 1, 0}));
}

TEST(DevicePlans, only_stages_on_one_gpu_are_fused) {
  const auto grids = [](u32 f, u32 g) {
    return places_in(graph({input("in", 8),
                            {"f", "Affine", {{"device", f}}},
                            {"g", "Affine", {{"device", g}}},
                            output("out")},
                           {{"in -> f -> g -> out"}}),
                     {2})
        .first;
  };
  EXPECT_EQ(grids(1, 1), Words{2});
  EXPECT_EQ(grids(0, 1), (Words{1, 2}));
}

TEST(DevicePlans, the_cpu_back_end_runs_them_all) {
  const GraphHarness harness(there_and_back(5), {.backend = Backend::cpu});
  const Records in = records_of(20, 5);
  EXPECT_EQ(harness.pump(in),
            answers_of(20, [&](u64 n) { return affine(prefix(affine(in[n], 3, 0)), 1, 1); }));
}

// The parameter says whether the grids may write to each other's memory.
class TwoGrids : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (const std::string reason = absence_of(Backend::cuda); !reason.empty()) {
      GTEST_SKIP() << reason;
    }
    setenv("HEADRACE_DEVICES", "0,0", 1);
    if (!GetParam()) setenv("HEADRACE_NO_PEER_ACCESS", "1", 1);
  }

  void TearDown() override {
    unsetenv("HEADRACE_DEVICES");
    unsetenv("HEADRACE_NO_PEER_ACCESS");
  }

  // The two grids' leases end at different times.
  static RunOptions options() { return {.backend = Backend::cuda, .lease = 500us}; }
};
INSTANTIATE_TEST_SUITE_P(, TwoGrids, testing::Bool(), [](const auto& info) {
  return std::string(info.param ? "cuda_peers" : "cuda_pinned");
});

TEST_P(TwoGrids, pass_records_there_and_back) {
  for (const u32 size : {4, 3000, 40'000}) {
    GraphHarness harness(there_and_back(size), options());
    EXPECT_THAT(harness.run.description(), testing::HasSubstr(" and cuda ("));
    const u32 count = size > 3000 ? 200 : 3000;
    const Records in = records_of(count, size);
    EXPECT_EQ(harness.pump(in),
              answers_of(count, [&](u64 n) { return affine(prefix(affine(in[n], 3, 0)), 1, 1); }));
    EXPECT_EQ(harness.stop().answered, count);
  }
}

TEST_P(TwoGrids, pass_records_with_a_launch_for_each) {
  const GraphHarness harness(there_and_back(4), {.backend = Backend::cuda, .mode = Mode::launch});
  const Records in = records_of(50, 4);
  EXPECT_EQ(harness.pump(in),
            answers_of(50, [&](u64 n) { return affine(prefix(affine(in[n], 3, 0)), 1, 1); }));
}

TEST_P(TwoGrids, take_a_change_of_parameters_at_one_record) {
  GraphHarness harness(
      graph({input("in", 4), {"f", "Affine"}, {"g", "Affine", {{"device", 1}}}, output("out")},
            {{"in -> f -> g -> out"}}),
      options());
  const auto change = [&](const std::string& /*source*/, u64 n) {
    if (n == 50) harness.run.set({{"f", {{"gain", 2}}}, {"g", {{"offset", 7}}}});
  };
  EXPECT_EQ(harness.pump(counting(100, 4), change),
            answers_of(100, [](u64 n) { return Words(4, n < 50 ? n : 2 * n + 7); }));
}

TEST_P(TwoGrids, stop_with_their_rings_full) {
  GraphHarness harness(there_and_back(3000), options());
  const Words record(3000);
  while (harness.run.writer<u32>("in").push(record, {}, 200ms) == Status::ok) {
  }
  EXPECT_GT(harness.stop(0ms).lost, 0);
}

TEST_P(TwoGrids, match_numpy_on_random_graphs) {
  std::mt19937 dice(9);
  std::vector<RandomGraph> graphs = random_graphs(true);
  graphs.resize(5);
  for (RandomGraph& random : graphs) {
    SCOPED_TRACE(random.text);
    for (NodeText& node : random.nodes) {
      if (node.type != "input" && node.type != "output")
        node.settings.emplace("device", dice() % 2);
    }
    GraphHarness harness(graph(random.nodes, random.paths), options());
    random.expect_numpys_results(harness);
  }
}

}  // namespace
}  // namespace headrace::test
