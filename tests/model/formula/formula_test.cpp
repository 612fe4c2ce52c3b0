// Tests formulas and selections as stages: in teams and lanes, fused, and on a user's struct.
#include <gmock/gmock.h>

#include "stages.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using Formulas = StageTest;
HEADRACE_ON_EVERY_BACKEND(Formulas);

Step formula(const char* text, Settings settings = {}) {
  settings.emplace("formula", text);
  return {"formula", settings};
}

TEST_P(Formulas, follow_python_and_never_wrap) {
  const StageHarness run =
      start(fan("int16", 5,
                {formula("a * a"), formula("abs(a)"), formula("a % 3"), formula("fmod(a, 3)"),
                 formula("a / 2"), formula("-a**2"), formula("2**a**2")}),
            "");
  run.push({300, -32768, -7, 7, 3});
  EXPECT_EQ(run.take_as("int32", "out0"), (Numbers{90000, 1073741824, 49, 49, 9}));
  EXPECT_EQ(run.take_as("int32", "out1"), (Numbers{300, 32768, 7, 7, 3}));
  EXPECT_EQ(run.take_as("int32", "out2"), (Numbers{0, 1, 2, 1, 0}));
  EXPECT_EQ(run.take_as("int32", "out3"), (Numbers{0, -2, -1, 1, 0}));
  EXPECT_EQ(run.take_as("float32", "out4"), (Numbers{150, -16384, -3.5, 3.5, 1.5}));
  EXPECT_EQ(run.take_as("int32", "out5").back(), -9);
  EXPECT_EQ(run.take_as("float64", "out6").back(), 512);
}

TEST_P(Formulas, share_a_record_among_lanes_with_arrays_that_change) {
  constexpr Shape frame{37, 101};
  const Numbers samples = noise(frame.size(), -99, 99);
  const Numbers dark = noise(frame.size(), 0, 9, 1);
  const Numbers gains = noise(frame.columns, 1, 5, 2);
  Pipeline pipeline;
  pipeline.add("in", "input", {{"dtype", "int16"}, {"shape", "37x101"}});
  pipeline.add("join", "formula",
               {{"formula", "a + b - dark"}, {"with", Value::Table{{"dark", dark}}}, {"lanes", 3}});
  pipeline.add("stage", "formula", {{"formula", "x * gain"}, {"with", Value::Table{{"gain", 2}}}});
  pipeline.add("out", "output");
  pipeline.connect({"in", "out"}, {"join", "a"});
  pipeline.connect({"in", "out"}, {"join", "b"});
  pipeline.connect({"join", "out"}, {"stage", "in"}, {.fuse = true});
  pipeline.connect({"stage", "out"}, {"out", "in"});
  const StageHarness run = start(pipeline, "float32");
  Numbers wanted(frame.size());
  for (u32 i = 0; i < frame.size(); ++i) wanted[i] = (2 * samples[i] - dark[i]) * 2;
  EXPECT_TRUE(same(run.answer(samples), wanted));

  run.set({{"gain", gains}});
  run.set({{"with", Value::Table{{"dark", 1}}}}, "join");
  for (u32 i = 0; i < frame.size(); ++i)
    wanted[i] = (2 * samples[i] - 1) * gains[i % frame.columns];
  EXPECT_TRUE(same(run.answer(samples), wanted));
  EXPECT_TRUE(says(run.refusal({{"gain", "1,2"}}), "`gain` has 2 values", "1 or 101 or 37x101"));
  EXPECT_TRUE(says(run.refusal({{"formula", "x"}}), "`formula` is fixed", "under `with`"));
}

TEST_P(Formulas, select_keeps_the_order_of_a_users_rows_in_a_team_of_several) {
  const Settings passing{{"where", "energy > 0 and kind != 1"}, {"team_size", 3}};
  const headrace::Run run(row("float32", 1000, {{"MakeEvents"}, {"select", passing}}), options());
  const Numbers samples = noise(1000, -5, 5);
  ASSERT_EQ(run.writer<float>("in").push(std::vector<float>(samples.begin(), samples.end()), {},
                                         wait_limit),
            Status::ok);
  Numbers wanted;
  for (u32 i = 0; i < samples.size(); ++i) {
    if (samples[i] > 0 && i % 3 != 1) wanted.insert(wanted.end(), {i + 7.0, samples[i]});
  }
  Numbers got;
  const Reader<Event> reader = run.reader<Event>("out");
  const Result<Event> result = reader.take(wait_limit);
  for (const Event& event : result.values)
    got.insert(got.end(), {double(event.hidden), event.energy});
  EXPECT_EQ(got, wanted);
}

TEST_P(Formulas, take_the_columns_of_a_fused_maps_struct) {
  const StageHarness run =
      start(row("float32", 4, {{"MakeEvents"}, formula("energy * place + kind")}), "float64");
  EXPECT_EQ(run.answer({5, 6, 7, 8}), (Numbers{0, 7, 16, 24}));
}

TEST_P(Formulas, map_the_ranges_and_the_lead_samples_of_a_later_stage) {
  const Settings slope{{"with", Value::Table{{"slope", Numbers{0, 1, 2, 3, 4, 5, 6, 7, 8, 9}}}}};
  const Step timing{"cfd",
                    {{"ranges", "3-9"}, {"baseline", "first:2"}, {"threshold", 5}, {"delay", 1}},
                    {.fuse = true}};
  const StageHarness run =
      start(row("int16", 10, {formula("100 + x - slope", slope), timing}), "crossing");
  EXPECT_EQ(run.answer({0, 1, 2, 3, 4, 13, 14, 7, 8, 9}), (Numbers{0, 5, 4.5}));
}

}  // namespace
}  // namespace headrace::test
