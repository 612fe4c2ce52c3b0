// Tests what the planner chooses, how a user overrides it, and how a plan is shown. None of this
// needs a GPU.
#include <utility>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;

std::string plan_of_two(u32 size, NodeText f, NodeText g, const ConnectionOptions& between = {},
                        const RunOptions& options = {}) {
  return gpu_plan(graph({input("in", size), std::move(f), std::move(g), output("out")},
                        {{"in -> f"}, {"f -> g", between}, {"g -> out"}}),
                  options);
}

Pipeline with_loop_and_tap() {
  return graph({input("in", 1000), {"mix", "Mix"}, {"f", "Affine"}, output("out"), output("tap")},
               {{"in -> mix.left", {.depth = 4}},
                {"mix -> f -> out"},
                {"f -> mix.right", {.delay = true}},
                {"f -> tap", {.policy = Policy::latest}}});
}

TEST(Plans, a_chain_is_fused_unless_the_run_or_a_connection_says_otherwise) {
  const NodeText f{"f", "Affine"};
  const NodeText g{"g", "Prefix"};
  EXPECT_THAT(plan_of_two(8, f, g), HasSubstr("\nf + g Affine + Prefix gpu"));
  EXPECT_THAT(plan_of_two(8, f, g, {}, {.fuse = false}), HasSubstr("\ng Prefix gpu"));
  EXPECT_THAT(plan_of_two(8, f, g, {.fuse = false}), HasSubstr("\ng Prefix gpu"));
  EXPECT_THAT(plan_of_two(8, f, g, {.depth = 3}),
              HasSubstr("\nf -> g 8 uint32 3 stamped slots gpu"));
  EXPECT_THAT(plan_of_two(8, f, g, {.fuse = true}, {.fuse = false}), HasSubstr("\nf + g "));
}

TEST(Plans, state_does_not_cost_a_long_records_other_stages_their_replicas) {
  const std::string plan = plan_of_two(8192, {"f", "Prefix"}, {"g", "Total"});
  EXPECT_THAT(plan, HasSubstr("\nf Prefix gpu 1 block x 8 replicas"));
  EXPECT_THAT(plan, HasSubstr("\ng Total gpu 1 block 1 block"));
}

TEST(Plans, a_single_thread_runs_all_that_can_be_fused) {
  const Pipeline pipeline =
      graph({input("in", 8192), {"f", "Prefix"}, {"g", "Total"}, output("out")},
            {{"in -> f -> g -> out"}});
  EXPECT_THAT(pipeline.check({.backend = Backend::cpu, .budget = 1}), HasSubstr("\nf + g "));
}

TEST(Plans, teams_grow_with_the_record) {
  const auto plan = [](u32 size) { return plan_of_two(size, {"f", "Affine"}, {"g", "Ripple"}); };
  EXPECT_THAT(plan(8), HasSubstr(" gpu 1 warp 1 block"));
  EXPECT_THAT(plan(2000), HasSubstr(" gpu 1 block x 8 replicas"));
  EXPECT_THAT(plan(40'000), HasSubstr(" gpu 1 block x 19 lanes x 3 replicas"));
  EXPECT_THAT(plan_of_two(40'000, {"f", "Affine"}, {"g", "Prefix"}),
              HasSubstr(" gpu 4 blocks x 16 replicas"));
}

TEST(Plans, lanes_give_way_to_replicas_only_where_records_are_summed_up) {
  const NodeText f{"f", "Affine"};
  EXPECT_THAT(plan_of_two(32'768, f, {"g", "Ripple"}), HasSubstr(" 16 lanes x 4 replicas"));
  EXPECT_THAT(plan_of_two(32'768, f, {"g", "average"}, {.fuse = false}),
              HasSubstr(" x 6 replicas"));
}

TEST(Plans, the_budget_bounds_what_the_planner_spends) {
  EXPECT_THAT(plan_of_two(40'000, {"f", "Affine"}, {"g", "Prefix"}, {}, {.budget = 4}),
              HasSubstr(" gpu 3 blocks 3 blocks"));
  EXPECT_THAT(plan_of_two(40'000, {"f", "Affine"}, {"g", "Ripple"}, {}, {.budget = 4}),
              HasSubstr(" gpu 1 block x 3 lanes in 4 slices 3 blocks"));
}

TEST(Plans, each_choice_of_team_can_be_overridden) {
  const auto plan = [](u32 size, const char* type, const Settings& settings) {
    return plan_of_two(size, {"f", type, settings}, {"g", "Affine"});
  };
  EXPECT_THAT(plan(8, "Affine", {{"team", "block"}}), HasSubstr(" gpu 1 block 1 block"));
  EXPECT_THAT(plan(40'000, "Affine", {{"team", "warp"}, {"replicas", 1}}),
              HasSubstr(" gpu 1 warp 1 block"));
  EXPECT_THAT(plan(8, "Cut", {{"team_size", 2}, {"lanes", 3}, {"replicas", 5}}),
              HasSubstr(" gpu 2 blocks x 3 lanes x 5 replicas 30 blocks"));
}

TEST(Plans, stages_whose_team_settings_clash_are_not_fused) {
  const auto apart = HasSubstr("\nf -> g ");
  EXPECT_THAT(
      plan_of_two(8, {"f", "Affine", {{"replicas", 2}}}, {"g", "Affine", {{"replicas", 3}}}),
      apart);
  EXPECT_THAT(plan_of_two(8, {"f", "Affine", {{"replicas", 2}}}, {"g", "Total"}), apart);
  EXPECT_THAT(
      plan_of_two(8, {"f", "Affine", {{"team", "warp"}}}, {"g", "Affine", {{"team_size", 2}}}),
      apart);
  EXPECT_THAT(
      gpu_plan(graph({input("in", 8), {"f", "Affine"}, {"g", "Cut", {{"lanes", 2}}}, output("out")},
                     {{"in -> f", {.policy = Policy::latest}}, {"f -> g -> out"}})),
      apart);
}

TEST(Plans, a_stage_on_the_cpu_has_rings_on_the_host) {
  const std::string plan = plan_of_two(8, {"f", "Affine"}, {"g", "Total", {{"backend", "cpu"}}});
  EXPECT_THAT(plan, HasSubstr("\nf Affine gpu"));
  EXPECT_THAT(plan, HasSubstr("\ng Total cpu 1 thread"));
  EXPECT_THAT(plan, HasSubstr("\nf -> g 8 uint32 64 stamped slots host"));
}

TEST(Plans, check_shows_fusion_teams_rings_and_memory) {
  const std::string text = with_loop_and_tap().check();
  for (const char* pattern :
       {"^back end: cuda \\(.*3 blocks\\)", "\nkernel: (.* registers|not compiled)",
        "\nmemory: .* pinned, .* on the GPU", "\nmix \\+ f +Mix \\+ Affine +gpu +1 block",
        "\nin -> mix.left +1000 uint32 +4 slots +host", "\nf -> mix.right .* slots, delay +gpu",
        "\nf -> tap .* slots, latest +host"}) {
    EXPECT_THAT(text, testing::ContainsRegex(pattern));
  }
  EXPECT_THAT(with_loop_and_tap().check({.backend = Backend::cpu}),
              testing::StartsWith("back end: cpu (2 threads)"));
}

TEST(Plans, check_draws_a_node_for_each_role_and_an_edge_for_each_reader) {
  const std::string dot = with_loop_and_tap().check({.backend = Backend::cpu}, PlanFormat::dot);
  EXPECT_THAT(dot, testing::StartsWith("digraph plan {\n"));
  EXPECT_THAT(dot, testing::EndsWith("];\n}\n"));
  EXPECT_THAT(dot, HasSubstr(R"(n1 [label="mix + f\nMix + Affine\n1 thread", shape=box];)"));
  EXPECT_THAT(dot, HasSubstr(R"(n0 -> n1 [label="in -> mix.left\n1000 uint32\n4 slots"];)"));
  EXPECT_THAT(dot, testing::ContainsRegex("n1 -> n1 [^\n]*delay\", constraint=false"));
  EXPECT_THAT(dot, testing::ContainsRegex("n3 -> n4 [^\n]*latest\", style=dashed"));
}

}  // namespace
}  // namespace headrace::test
