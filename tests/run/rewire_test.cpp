// Tests what a run keeps, ends and refuses when it is given a new pipeline.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Rewire : public InEveryMode {
 protected:
  // "in", the stages and "out", in a row.
  static Pipeline row(std::vector<NodeText> stages, u32 size = 1, Settings source = {}) {
    std::string path = "in";
    for (const NodeText& stage : stages) path += " -> " + stage.name;
    stages.push_back(input("in", size, std::move(source)));
    stages.push_back(output("out"));
    return graph(stages, {{path + " -> out"}});
  }

  static Pipeline with_tap(const std::string& type, Policy policy = Policy::drop) {
    return graph({input("in", 1), {"sum", "Total"}, output("out"), {"tap", type}, output("side")},
                 {{"in -> sum -> out"}, {"sum -> tap", {.policy = policy}}, {"tap -> side"}});
  }

  static Answer trip(const GraphHarness& harness, const Words& record) {
    harness.push("in", record);
    return harness.take("out");
  }

  static NodeCounters node(const Counters& counters, const std::string& name) {
    return counters.nodes.at(std::ranges::find(counters.nodes, name, &NodeCounters::name) -
                             counters.nodes.begin());
  }
};
HEADRACE_IN_EVERY_MODE(Rewire);

TEST_P(Rewire, the_change_falls_between_two_records_and_old_ends_stay_valid) {
  GraphHarness harness(row({{"f", "Affine", {{"gain", 2}}}}), options());
  const Writer<u32> writer = harness.run.writer<u32>("in");
  const Reader<u32> reader = harness.run.reader<u32>("out");
  for (const u32 x : {1, 2, 3}) harness.push("in", {x});
  EXPECT_EQ(harness.run.rewire(row({{"g", "Affine", {{"gain", 10}}}})), 3);
  EXPECT_TRUE(writer == harness.run.writer<u32>("in"));
  EXPECT_TRUE(reader == harness.run.reader<u32>("out"));
  harness.push("in", {4});
  writer.close();
  EXPECT_THAT(harness.rest("out"),
              ElementsAre(Answer{0, {2}}, Answer{1, {4}}, Answer{2, {6}}, Answer{3, {40}}));
  const Counters counters = harness.stop();
  EXPECT_EQ(counters.answered, 4);
  EXPECT_EQ(node(counters, "g").records, 1);
  EXPECT_EQ(node(counters, "out").records, 4);
}

TEST_P(Rewire, a_kept_node_keeps_its_state_its_live_values_and_its_counters) {
  for (const u32 size : {1, 5000}) {
    const NodeText sum{"sum", "Total"};
    const NodeText scale{"f", "Affine", {{"gain", 2}}};
    GraphHarness harness(row({sum, scale}, size), options());
    EXPECT_EQ(trip(harness, Words(size, 5)).values, Words(size, 12));
    const u64 version = harness.run.set("f", {{"gain", 3}});
    harness.run.rewire(row({{"first", "Affine", {{"offset", 1}}}, sum, scale}, size));
    const Answer answer = trip(harness, Words(size, 1));
    EXPECT_EQ(answer.values, Words(size, 3 * (5 + 2 + 2)));
    EXPECT_EQ(answer.version, version);
    EXPECT_EQ(node(harness.stop(), "sum").records, 2);
  }
}

TEST_P(Rewire, a_setting_that_the_new_pipeline_changes_wins_over_the_live_value) {
  const GraphHarness harness(row({{"f", "Affine", {{"gain", 2}}}}), options());
  harness.run.set("f", {{"gain", 3}, {"offset", 100}});
  harness.run.rewire(row({{"f", "Affine", {{"gain", 7}}}}));
  EXPECT_EQ(trip(harness, {1}).values, Words{107});
}

TEST_P(Rewire, state_goes_along_when_its_team_changes) {
  const GraphHarness harness(row({{"sum", "Total", {{"team_size", 1}}}}, 3000), options());
  const Words record = record_of(0, 3000);
  trip(harness, record);
  harness.run.rewire(row({{"sum", "Total", {{"team_size", 3}}}}, 3000));
  EXPECT_EQ(trip(harness, record).values, affine(record, 2, 2));
}

TEST_P(Rewire, a_node_with_another_name_or_shape_starts_anew) {
  const auto digest_sum = [](const std::string& name, u32 length) {
    return row({{"digest", "Digest", {{"length", length}}}, {name, "Total"}, {"end", "Digest"}});
  };
  const GraphHarness harness(digest_sum("a", 1), options());
  const Words fresh = trip(harness, {5}).values;
  harness.run.rewire(digest_sum("b", 1));
  EXPECT_EQ(trip(harness, {5}).values, fresh);
  harness.run.rewire(digest_sum("b", 2));
  EXPECT_EQ(trip(harness, {5}).values, digest(affine(digest({5}, 2), 1, 1)));
}

TEST_P(Rewire, only_a_removed_node_gives_its_last_result) {
  const NodeText batch{"batch", "Batch"};
  GraphHarness harness(row({batch}), options());
  harness.push("in", {1});
  harness.run.rewire(row({batch, {"f", "Affine", {{"gain", 10}}}}));
  harness.push("in", {2});
  harness.run.rewire(row({{"f", "Affine", {{"gain", 10}}}}));
  harness.push("in", {4});
  harness.close("in");
  const Answers got = harness.rest("out");
  ASSERT_THAT(got, ElementsAre(Answer{2, {30}}, Answer{2, {40}}));
  EXPECT_EQ(got[0].flags, RecordFlag::partial);
  EXPECT_EQ(harness.stop().answered, 3);
}

TEST_P(Rewire, a_kept_node_gives_its_last_result_even_if_no_record_follows_the_change) {
  const GraphHarness harness(row({{"batch", "Batch"}}), options());
  harness.push("in", {6});
  for (u32 round = 0; round < 2; ++round) harness.run.rewire(row({{"batch", "Batch"}}));
  harness.close("in");
  EXPECT_THAT(harness.rest("out"), ElementsAre(Answer{1, {6}}));
}

TEST_P(Rewire, a_tap_gets_the_records_between_its_coming_and_its_going) {
  GraphHarness harness(row({{"sum", "Total"}}), options());
  trip(harness, {0});
  harness.run.rewire(with_tap("Prefix", Policy::block));
  const Reader<u32> side = harness.run.reader<u32>("side");
  trip(harness, {0});
  harness.run.rewire(row({{"sum", "Total"}}));
  EXPECT_EQ(trip(harness, {0}), (Answer{2, {3}}));
  EXPECT_THROW(harness.run.reader<u32>("side"), InputError);
  EXPECT_EQ(side.take(wait_limit).sequence, 1);
  EXPECT_EQ(side.take(wait_limit).status, Status::ended);
  EXPECT_EQ(harness.stop().answered, 3);
}

TEST_P(Rewire, a_side_branch_that_nobody_reads_holds_up_no_change) {
  GraphHarness harness(with_tap("Total"), options());
  u32 count = 0;
  for (u32 round = 0; round < 12; ++round) {
    for (u32 n = 0; n < 80; ++n) ASSERT_EQ(trip(harness, {0}).values, Words{++count});
    harness.run.rewire(round % 2 == 0 ? row({{"sum", "Total"}}) : with_tap("Total"));
  }
  EXPECT_EQ(harness.stop().lost, 0);
}

TEST_P(Rewire, held_and_delayed_records_and_a_windows_samples_go_along) {
  const auto pipeline = [](u32 gain) {
    return graph({input("in", 2),
                  input("held", 2),
                  {"f", "Affine", {{"gain", gain}}},
                  {"weighed", "Mix"},
                  {"loop", "Mix"},
                  output("out"),
                  output("windows")},
                 {{"in -> f -> weighed.left -> loop.left -> out"},
                  {"held -> weighed.right", {.hold = true}},
                  {"loop -> loop.right", {.delay = true}},
                  {"in -> windows", {.window = 3}}});
  };
  GraphHarness harness(pipeline(1), options());
  harness.push("held", {100, 200});
  EXPECT_EQ(trip(harness, {1, 2}).values, (Words{301, 602}));
  harness.run.rewire(pipeline(10));
  EXPECT_EQ(trip(harness, {3, 4}).values, (Words{330 + 3 * 301, 640 + 3 * 602}));
  EXPECT_EQ(harness.take("windows"), (Answer{0, {1, 2, 3}}));
  EXPECT_EQ(harness.stop().lost, 0);
}

TEST_P(Rewire, joined_sources_change_at_one_number) {
  const auto pipeline = [](u32 gain) {
    return graph({input("a", 1),
                  input("b", 1),
                  {"mix", "Mix"},
                  {"f", "Affine", {{"gain", gain}}},
                  output("out")},
                 {{"a -> mix.left -> f -> out"}, {"b -> mix.right"}});
  };
  GraphHarness harness(pipeline(1), options());
  for (const u32 x : {1, 2}) harness.push("a", {x});
  EXPECT_EQ(harness.run.rewire(pipeline(10)), 2);
  harness.push("a", {3});
  for (u32 n = 0; n < 3; ++n) harness.push("b", {0});
  for (const char* source : {"a", "b"}) harness.close(source);
  EXPECT_THAT(harness.rest("out"), ElementsAre(Answer{0, {1}}, Answer{1, {2}}, Answer{2, {30}}));
  EXPECT_EQ(harness.stop().answered, 6);
}

TEST_P(Rewire, a_source_may_be_replaced) {
  GraphHarness harness(row({{"sum", "Total"}}), options());
  const Writer<u32> old = harness.run.writer<u32>("in");
  trip(harness, {10});
  EXPECT_EQ(harness.run.rewire(graph({input("other", 1), {"sum", "Total"}, output("out")},
                                     {{"other -> sum -> out"}})),
            1);
  EXPECT_EQ(old.push(Words{1}), Status::ended);
  harness.push("other", {10});
  EXPECT_EQ(harness.take("out"), (Answer{1, {22}}));
  EXPECT_EQ(harness.stop().answered, 2);
}

TEST_P(Rewire, a_slot_that_was_claimed_before_the_change_is_published_after_it) {
  const GraphHarness harness(row({{"f", "Affine"}}, 2000), options());
  const Writer<u32> writer = harness.run.writer<u32>("in");
  const Slot<u32> slot = writer.claim(wait_limit);
  for (const u32 gain : {2, 3})
    EXPECT_EQ(harness.run.rewire(row({{"f", "Affine", {{"gain", gain}}}}, 2000)), 0);
  const Words record = record_of(0, 2000);
  std::ranges::copy(record, slot.samples.begin());
  ASSERT_EQ(writer.publish(), Status::ok);
  EXPECT_EQ(harness.take("out"), (Answer{0, affine(record, 3, 0)}));
}

TEST_P(Rewire, lent_buffers_come_back_in_order) {
  const auto pipeline = [](u32 gain) {
    return row({{"f", "Affine", {{"gain", gain}}}}, 64, {{"buffers", "host"}});
  };
  const GraphHarness harness(pipeline(1), options());
  const Buffers buffers = harness.run.buffers("in");
  const std::span memory = buffers.allocate(4UL * 256);
  std::ranges::fill(std::span(reinterpret_cast<u32*>(memory.data()), 4 * 64), 1);
  for (u32 n = 0; n < 4; ++n) {
    ASSERT_EQ(buffers.submit({.memory = memory.subspan(256UL * n, 256)}), Status::ok);
    harness.run.rewire(pipeline(n + 2));
  }
  for (u32 n = 0; n < 4; ++n) {
    EXPECT_EQ(harness.take("out"), (Answer{n, Words(64, n + 1)}));
    EXPECT_EQ(buffers.reclaim(wait_limit).memory.data(), &memory[256UL * n]);
  }
}

TEST_P(Rewire, a_pipeline_that_is_refused_leaves_the_run_as_it_was) {
  GraphHarness harness(row({{"sum", "Total"}}), options());
  trip(harness, {1});
  const auto expect_refused = [&](const Pipeline& pipeline, const std::string& reason) {
    EXPECT_THAT([&] { harness.run.rewire(pipeline); }, ThrowsMessage<Error>(HasSubstr(reason)));
  };
  expect_refused(row({{"f", "Affine", {{"gian", 2}}}}), "gian");
  expect_refused(row({{"f", "Boxcar"}}), "too many `taps`");
  Pipeline pipeline = row({{"sum", "Total"}});
  pipeline.add("log", "csv", {{"path", "/no/such/folder/log.csv"}});
  pipeline.connect({"sum", "out"}, {"log", "in"});
  expect_refused(pipeline, "log.csv");
  pipeline = row({{"sum", "Total"}});
  pipeline.add_process("far", "127.0.0.1:1");
  expect_refused(pipeline, "several processes");
  EXPECT_EQ(trip(harness, {1}), (Answer{1, {4}}));
  harness.stop();
  expect_refused(row({{"sum", "Total"}}), "has stopped");
}

TEST_P(Rewire, a_preview_names_the_changes_and_makes_none) {
  const GraphHarness harness(with_tap("Prefix"), options());
  const Rewiring change =
      harness.run.preview_rewire(row({{"sum", "Total"}, {"tap", "Affine", {{"gain", 9}}}}));
  EXPECT_THAT(change.kept, ElementsAre("in", "sum", "out"));
  EXPECT_THAT(change.added, ElementsAre("tap"));
  EXPECT_THAT(change.removed, ElementsAre("tap", "side"));
  EXPECT_EQ(trip(harness, {1}).values, Words{2});
}

TEST_P(Rewire, results_that_are_never_taken_end_the_changes_with_a_reason) {
  GraphHarness harness(row({{"f", "Affine"}}), options());
  u32 changes = 0;
  const auto change_for_ever = [&] {
    for (;; ++changes) {
      harness.push("in", {changes});
      harness.await([&](const Counters& counters) { return counters.answered > changes; });
      harness.run.rewire(row({{"f", "Affine"}}), changes < 8 ? wait_limit : 200ms);
    }
  };
  EXPECT_THAT(change_for_ever, ThrowsMessage<Error>(HasSubstr("take their results")));
  harness.close("in");
  EXPECT_EQ(harness.rest("out"), answers_of(changes + 1, [](u64 n) { return Words{u32(n)}; }));
}

TEST_P(Rewire, a_stage_that_fails_before_the_cut_fails_the_run) {
  GraphHarness harness(row({{"guard", "Guard"}, {"sum", "Total"}}), options());
  const auto fail_beside_change = [&] {
    harness.push("in", {13});
    harness.run.rewire(row({{"sum", "Total"}}));
    harness.run.stop(wait_limit);
  };
  EXPECT_THAT(fail_beside_change, ThrowsMessage<Error>(HasSubstr("met 13")));
  EXPECT_THAT(harness.rest("out", Status::failed), IsEmpty());
}

}  // namespace
}  // namespace headrace::test
