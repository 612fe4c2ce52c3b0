// Tests what a stage can ask for: threads, shared memory, axes, and lanes with state or several
// inputs.
#include <algorithm>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class StageContract : public InEveryMode {
 protected:
  static Words census(const Words& record, u32 threads) {
    Words counts(12);
    for (const u32 x : record) ++counts[x % 8], counts[9] += x % 2;
    counts[8] = std::ranges::max(record);
    counts[10] = 1;
    counts[11] = on_gpu() ? threads : 1;
    return counts;
  }

  static NodeText with_shape(const Value::List& shape) {
    return {"in", "input", {{"dtype", "uint32"}, {"shape", shape}}};
  }
};
HEADRACE_IN_EVERY_MODE(StageContract);

TEST_P(StageContract, each_stage_keeps_its_threads_and_shared_memory_in_any_team) {
  for (const u32 team_size : {1, 3}) {
    const Settings settings{{"team_size", team_size}, {"ballast", 150'000}, {"replicas", 1}};
    const GraphHarness harness(
        graph({input("in", 3001),
               {"narrow", "Census96", settings},
               {"wide", "Census1024", settings},
               {"usual", "Prefix"},
               output("a"),
               output("b"),
               output("c")},
              {{"in -> narrow -> a"}, {"in -> wide -> b"}, {"in -> usual -> c"}}),
        options());
    const Records in = records_of(20, 3001);
    auto got = harness.pump({{"in", in}}, {"a", "b", "c"});
    EXPECT_EQ(got["a"], answers_of(20, [&](u64 n) { return census(in[n], 96); }));
    EXPECT_EQ(got["b"], answers_of(20, [&](u64 n) { return census(in[n], 1024); }));
    EXPECT_EQ(got["c"], answers_of(20, [&](u64 n) { return prefix(in[n]); }));
  }
}

TEST_P(StageContract, a_stage_takes_and_gives_four_axes) {
  const GraphHarness harness(graph({with_shape({2, 3, 1, 2}),
                                    {"r", "Reverse"},
                                    {"f", "Affine"},
                                    {"back", "Reverse"},
                                    output("a"),
                                    output("b")},
                                   {{"in -> r -> f -> back -> b"}, {"f -> a"}}),
                             options());
  EXPECT_THAT(harness.run.type_of("a").shape, ElementsAre(2, 1, 3, 2));
  EXPECT_THAT(harness.run.type_of("b").shape, ElementsAre(2, 3, 1, 2));
  const Words record{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  harness.push("in", record);
  EXPECT_THAT(harness.take("a").values, ElementsAre(0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11));
  EXPECT_EQ(harness.take("b").values, record);
}

TEST_P(StageContract, lanes_have_their_own_state_and_their_part_of_each_input) {
  for (const auto& [size, weights] :
       {std::pair(9001U, 9001U), std::pair(9001U, 1U), std::pair(50U, 50U)}) {
    const Pipeline pipeline = graph(
        {input("a", size), input("b", weights), {"weigh", "Weigh", {{"lanes", 3}}}, output("out")},
        {{"a -> weigh.signal -> out"}, {"b -> weigh.weight"}});
    EXPECT_THAT(gpu_plan(pipeline), HasSubstr("x 3 lanes"));
    GraphHarness harness(pipeline, options());
    const Records a = records_of(40, size, 1);
    Records b = records_of(40, weights, 2);
    b[17].clear();
    Words totals(size);
    u32 records = 0;
    const auto next = [&](u64 n) {
      for (u32 i = 0; i < totals.size(); ++i) totals[i] += a[n][i] * b[n][i % b[n].size()];
      return affine(totals, 1, ++records);
    };
    EXPECT_EQ(harness.pump({{"a", a}, {"b", b}}, {"out"})["out"],
              answers_of(40, next, [](u64 n) { return n != 17; }));
    EXPECT_EQ(harness.stop().dropped, 1);
  }
}

TEST_P(StageContract, what_cannot_be_had_is_refused_with_the_cure) {
  const auto refuses = [](const NodeText& source, const NodeText& stage, const char* text) {
    EXPECT_THAT([&] { gpu_plan(graph({source, stage, output("out")}, {{"in -> s -> out"}})); },
                ThrowsMessage<InputError>(HasSubstr(text)));
  };
  refuses(input("in", 9), {"s", "Census96", {{"ballast", 300'000}}},
          "take the rest from a Scratch");
  refuses(input("in", 9), {"s", "Census96", {{"team", "warp"}}}, "asks for 96 threads");
  refuses(with_shape({2, 2}), {"s", "Reverse"}, "needs four axes");
}

}  // namespace
}  // namespace headrace::test
