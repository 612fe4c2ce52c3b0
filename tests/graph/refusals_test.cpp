// Tests that a pipeline that cannot run is refused with what is wrong, and the cure.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

void expect_refused(const std::vector<NodeText>& nodes, const std::vector<PathText>& paths,
                    const std::string& subject, const std::string& problem, const std::string& cure,
                    const RunOptions& options = {}) {
  using testing::HasSubstr;
  const auto names_all = testing::ThrowsMessage<InputError>(
      testing::AllOf(testing::StartsWith(subject + ": "), HasSubstr(problem), HasSubstr(cure)));
  EXPECT_THAT([&] { graph(nodes, paths).check(options); }, names_all);
  if (options.budget != 0) return;
  EXPECT_THAT([&] { Run(graph(nodes, paths), {.backend = Backend::cpu}); }, names_all);
}

TEST(GraphRefusals, an_error_carries_its_node_and_setting) {
  const auto expect_fields = [](const NodeText& stage, const char* node, const char* setting) {
    const auto check = [&] {
      graph({input("in", 2), stage, output("out")}, {{"in -> f -> out"}}).check({});
    };
    EXPECT_THAT(check, testing::Throws<InputError>(
                           testing::AllOf(testing::Property(&InputError::node, node),
                                          testing::Property(&InputError::setting, setting))));
  };
  expect_fields({"f", "Boxcar"}, "f", "taps");
  expect_fields({"f", "peaks", {{"height", "`distance`"}}}, "f", "height");
  expect_fields({"f", "peaks", {{"`height`", 1}}}, "f", "");
  expect_fields({"f", "fir", {{"taps", "absent.npy"}}}, "f", "taps");
}

TEST(GraphRefusals, types_that_differ) {
  expect_refused({input("in", 4, {{"dtype", "float32"}}), {"f", "Affine"}, output("out")},
                 {{"in -> f -> out"}}, "in -> f", "f takes uint32, but gets float32", "convert");
  expect_refused(
      {input("a", 4), input("b", 4, {{"dtype", "int16"}}), {"mix", "Mix"}, output("out")},
      {{"a -> mix.left -> out"}, {"b -> mix.right", {.delay = true}}}, "b -> mix.right",
      "gets int16", "convert");
}

TEST(GraphRefusals, lengths_that_differ_at_a_join) {
  expect_refused({input("a", 4), input("b", 5), {"mix", "Mix"}, output("out")},
                 {{"a -> mix.left -> out"}, {"b -> mix.right"}}, "b -> mix.right",
                 "brings 5 uint32 beside 4 uint32", "inputs of one length");
  expect_refused({input("in", 4), {"mix", "Mix"}, {"g", "Digest"}, output("out")},
                 {{"in -> mix.left -> g -> out"}, {"g -> mix.right", {.delay = true}}},
                 "g -> mix.right", "brings 2 uint32", "inputs of one length");
}

TEST(GraphRefusals, a_length_that_the_stage_cannot_take) {
  expect_refused({input("in", 1), {"split", "Split"}, output("out")},
                 {{"in -> split"}, {"split.odd -> out"}}, "split", "needs at least 2", "`shape`");
  expect_refused({input("in", 2), {"box", "Boxcar"}, output("out")}, {{"in -> box -> out"}}, "box",
                 "too many `taps`", "it gets 2 uint32");
}

TEST(GraphRefusals, a_varying_count_where_one_length_is_needed) {
  expect_refused({input("in", 4), {"s", "Select"}, {"cut", "Cut"}, output("out")},
                 {{"in -> s -> cut -> out"}}, "cut", "s gives up to 4 uint32", "connect");
  expect_refused({input("in", 4), {"s", "Select"}, output("out")},
                 {{"in -> s"}, {"s -> out", {.window = 2}}}, "s -> out", "up to 4", "leave");
  expect_refused({input("in", 4), {"both", "Append"}, output("out")},
                 {{"in -> both.left -> out"}, {"both -> both.right", {.delay = true}}},
                 "both -> both.right", "a `delay` needs records of one length", "connect");
}

TEST(GraphRefusals, a_join_of_unlike_windows) {
  expect_refused({input("in", 4), {"mix", "Mix"}, output("out")},
                 {{"in -> mix.left -> out"}, {"in -> mix.right", {.window = 4, .overlap = 1}}},
                 "in -> mix.right", "cut otherwise", "the same `window` and `overlap`");
}

TEST(GraphRefusals, loops_that_cannot_run) {
  const std::vector<NodeText> nodes{output("out"), input("in", 4), {"mix", "Mix"}, {"f", "Affine"}};
  expect_refused(nodes, {{"in -> mix.left -> f -> out"}, {"f -> mix.right"}}, "f -> mix.right",
                 "lies in a loop", "set `delay`");
  expect_refused(nodes, {{"in -> mix.right -> f -> out"}, {"f -> mix.left", {.delay = true}}},
                 "f -> mix.left", "first input", "put the `delay` on another");
  expect_refused(nodes,
                 {{"in -> mix.left -> out"},
                  {"mix -> f", {.policy = Policy::drop}},
                  {"f -> mix.right", {.delay = true}}},
                 "mix -> f", "lies in a loop", "leave out its `policy`");
  expect_refused(
      nodes,
      {{"in -> mix.left -> out"}, {"mix -> f", {.window = 4}}, {"f -> mix.right", {.delay = true}}},
      "f -> mix.right", "cut otherwise", "`window`");
}

TEST(GraphRefusals, ports_that_are_not_connected) {
  const std::vector<NodeText> nodes{input("in", 4), {"mix", "Mix"}, output("out")};
  expect_refused(nodes, {{"in -> mix.left -> out"}}, "mix", "its input right", "connect one");
  expect_refused(nodes, {{"in -> mix.left"}, {"in -> mix.right"}}, "out", "its input in",
                 "connect one");
  expect_refused(nodes, {{"in -> mix.left"}, {"in -> mix.right"}, {"in -> out"}}, "mix",
                 "not connected to anything after it", "connect its output");
  expect_refused({input("in", 4), input("idle", 4), output("out")}, {{"in -> out"}}, "idle",
                 "not connected", "connect its output");
}

TEST(GraphRefusals, ports_that_are_misnamed_or_fed_twice) {
  const std::vector<NodeText> nodes{input("in", 4), {"mix", "Mix"}, output("out")};
  expect_refused(nodes, {{"in -> mix -> out"}}, "in -> mix", "left, right", "as in mix.left");
  expect_refused(nodes, {{"in -> mix.rihgt -> out"}}, "in -> mix.rihgt", "is not an input of mix",
                 "did you mean right?");
  expect_refused(nodes, {{"in -> mix.left -> out"}, {"in -> mix.right"}, {"in -> out"}},
                 "in -> out", "fed by mix already", "a stage with two inputs");
}

TEST(GraphRefusals, teams_that_a_stage_cannot_have) {
  const auto with = [](const char* type, const Settings& settings) {
    return std::vector<NodeText>{
        input("in", 4), {"f", type, settings}, {"g", "Affine"}, output("out")};
  };
  const std::vector<PathText> row{{"in -> f -> g -> out"}};
  expect_refused(with("Total", {{"replicas", 2}}), row, "f", "keeps state", "leave out");
  expect_refused(with("Prefix", {{"lanes", 2}}), row, "f", "cannot share a record", "`replicas`");
  expect_refused(with("Prefix", {{"team", "warp"}, {"team_size", 2}}), row, "f",
                 "a warp cannot span", "leave out");
  expect_refused(with("Prefix", {{"replicas", 4}}), {{"in -> f -> g -> out", {.depth = 3}}}, "f",
                 "4 `replicas`", "`depth`");
}

TEST(GraphRefusals, a_fusion_that_cannot_be) {
  expect_refused({input("in", 4), {"f", "Affine"}, {"g", "Affine"}, output("x"), output("y")},
                 {{"in -> f -> x"}, {"f -> g", {.fuse = true}}, {"g -> y"}}, "f -> g",
                 "several outputs or readers", "leave out `fuse`");
}

TEST(GraphRefusals, a_plan_that_cannot_be_resident) {
  const std::vector<NodeText> nodes{
      input("in", 4), {"f", "Affine"}, {"g", "Prefix", {{"team_size", 8}}}, output("out")};
  expect_refused(nodes, {{"in -> f -> g -> out"}}, "g", "needs 9 blocks (f 1, g 8), but 5",
                 "`budget`", {.budget = 6, .fuse = false});
  expect_refused(nodes, {{"in -> f -> g -> out"}}, "g", "needs 9 threads (f 1, g 8), but 6",
                 "`budget`", {.backend = Backend::cpu, .budget = 6, .fuse = false});
}

TEST(GraphRefusals, a_ring_that_is_too_large) {
  expect_refused({input("in", 1 << 20), output("out")}, {{"in -> out", {.depth = 1 << 20}}},
                 "in -> out", "past the limit of 16 GiB", "a `depth` of at most 4095");
}

}  // namespace
}  // namespace headrace::test
