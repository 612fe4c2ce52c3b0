// Tests inputs that hold their newest record, and which version a joined record gets.
#include <thread>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Holds : public InEveryMode {
 protected:
  static Pipeline with_held(u32 size, const std::string& held = "right", Settings mix = {}) {
    return graph(
        {input("a", size), input("b", size), {"mix", "Mix", std::move(mix)}, output("out")},
        {{std::string("a -> mix.") + (held == "right" ? "left" : "right") + " -> out"},
         {"b -> mix." + held, {.hold = true}}});
  }
};
HEADRACE_IN_EVERY_MODE(Holds);

TEST_P(Holds, the_newest_record_is_used_until_another_comes) {
  for (const auto& [size, team_size] : {std::pair(1U, 1), std::pair(3000U, 2)}) {
    GraphHarness harness(with_held(size, "right", {{"team_size", team_size}}), options());
    u64 sequence = 0;
    for (const u32 held : {100, 200, 300}) {
      for (u32 passed_over = 0; passed_over < 9; ++passed_over) harness.push("b", Words(size, 7));
      harness.push("b", Words(size, held));
      for (u32 x = 0; x < 3; ++x) {
        harness.push("a", Words(size, x));
        ASSERT_EQ(harness.take("out"), (Answer{sequence++, Words(size, x + 3 * held)}));
      }
      std::this_thread::sleep_for(3ms);
    }
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.lost, 0);
    EXPECT_EQ(connection(counters, "b -> mix.right").dropped, 27);
  }
}

TEST_P(Holds, records_are_filtered_out_before_the_first_and_not_after_the_last) {
  GraphHarness harness(with_held(1, "left"), options());
  harness.push("a", {1});
  harness.await([](const Counters& counters) { return counters.answered == 1; });
  harness.push("b", {5}, {.flags = RecordFlag::incomplete});
  harness.close("b");
  for (u32 x = 1; x < 4; ++x) {
    harness.push("a", {x}, {.tag = x});
    const Answer answer = harness.take("out");
    EXPECT_EQ(answer, (Answer{x, {5 + 3 * x}}));
    EXPECT_EQ(answer.tag, x);
    EXPECT_EQ(answer.flags, RecordFlag::incomplete);
  }
  harness.close("a");
  EXPECT_TRUE(harness.rest("out").empty());
  EXPECT_EQ(harness.stop().filtered, 1);
}

TEST_P(Holds, a_record_is_never_torn_while_new_ones_pour_in) {
  const GraphHarness harness(with_held(700), options());
  harness.push("b", Words(700, 0));
  const std::jthread pourer([&](const std::stop_token& stop) {
    for (u32 n = 1; !stop.stop_requested(); ++n)
      harness.push("b", Words(700, n)), std::this_thread::yield();
  });
  u32 last = 0;
  for (u32 n = 0; n < 200; ++n) {
    harness.push("a", Words(700, 0));
    const Words got = harness.take("out").values;
    ASSERT_EQ(got, Words(700, got[0]));
    ASSERT_GE(got[0], std::exchange(last, got[0]));
  }
}

TEST_P(Holds, a_stages_last_unfiltered_result_is_held) {
  const GraphHarness harness(
      graph({input("in", 1), {"keep", "Keep", {{"unless", 2}}}, {"mix", "Mix"}, output("out")},
            {{"in -> mix.left -> out"}, {"in -> keep"}, {"keep -> mix.right", {.hold = true}}}),
      options());
  harness.push("in", {7});
  const Reader<u32> reader = harness.run.reader<u32>("out");
  for (u32 answers = 0, tries = 0; answers < 5; ++tries) {
    ASSERT_LT(tries, 3000);
    harness.push("in", {0});
    const Result<u32> result = reader.take(10ms);
    if (!result || result.sequence == 0) continue;
    EXPECT_EQ(result.values[0], 21);
    ++answers;
  }
}

TEST_P(Holds, a_silent_held_source_is_not_idle) {
  RunOptions chosen = options();
  chosen.idle_timeout = 50ms;
  GraphHarness harness(with_held(1), chosen);
  harness.close("a");
  EXPECT_FALSE(harness.run.wait(300ms));
  harness.stop();
}

TEST_P(Holds, a_change_behind_a_join_does_not_wait_for_a_source_that_has_run_ahead) {
  for (const auto& [sensor, ahead] : {std::pair("left", "right"), std::pair("right", "left")}) {
    const GraphHarness harness(
        graph({input("left", 1), input("right", 1), {"mix", "Mix"}, {"f", "Affine"}, output("out")},
              {{"left -> mix.left -> f -> out"}, {"right -> mix.right"}}),
        options());
    for (u32 n = 0; n < 50; ++n) harness.push(ahead, {1});
    for (const u32 gain : {1, 0, 5}) {
      const u64 version = harness.run.set("f", {{"gain", gain}});
      harness.push(sensor, {1});
      const Answer answer = harness.take("out");
      EXPECT_EQ(answer.values, Words{4 * gain});
      EXPECT_EQ(answer.version, version);
    }
  }
}

TEST_P(Holds, a_change_of_both_paths_to_a_join_stays_whole) {
  const GraphHarness harness(graph({input("a", 1),
                                    input("b", 1),
                                    {"f", "Affine"},
                                    {"g", "Affine"},
                                    {"mix", "Mix"},
                                    output("out")},
                                   {{"a -> f -> mix.left -> out"}, {"b -> g -> mix.right"}}),
                             options());
  for (u32 n = 0; n < 3; ++n) harness.push("b", {1});
  harness.run.set({{"f", {{"gain", 2}}}, {"g", {{"gain", 2}}}});
  harness.push("b", {1});
  for (u32 n = 0; n < 4; ++n) {
    harness.push("a", {1});
    const Answer answer = harness.take("out");
    EXPECT_EQ(answer.values, Words{n < 3 ? 4U : 8U});
    EXPECT_EQ(answer.version, n / 3);
  }
}

TEST(HoldRefusals, name_the_cure) {
  const auto refuses = [](const std::vector<PathText>& paths, const char* text) {
    const std::vector<NodeText> nodes{
        input("a", 2), {"some", "Select"}, {"mix", "Append"}, output("out")};
    EXPECT_THAT([&] { gpu_plan(graph(nodes, paths)); }, ThrowsMessage<InputError>(HasSubstr(text)));
  };
  refuses({{"a -> some", {.hold = true}}}, "no other input to set its pace");
  refuses({{"a -> mix.right", {.depth = 4, .hold = true}}},
          "leave out `delay`, `depth` and `policy`");
  refuses({{"a -> mix.left -> out"}, {"a -> some"}, {"some -> mix.right", {.hold = true}}},
          "`hold` needs records of one length");
}

}  // namespace
}  // namespace headrace::test
