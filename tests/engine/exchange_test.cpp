// Tests stages whose blocks exchange arrays, on CPU threads, by stamped words and in clusters.
#include "support/graphs/graph_harness.hpp"
#include "support/graphs/stirred.hpp"
#include "support/kernels.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::Not;

class Exchanges : public InEveryMode {
 protected:
  static Pipeline stirring(u32 size, Settings stir, Settings source = {}) {
    return graph(
        {input("in", size, std::move(source)), {"stir", "Stir", std::move(stir)}, output("out")},
        {{"in -> stir -> out"}});
  }

  static void expect_stirred(u32 size, u32 blocks, u32 steps, u32 count = 60) {
    SCOPED_TRACE(testing::Message() << size << " samples among " << blocks);
    const Words table = record_of(99, size);
    const GraphHarness harness(
        stirring(size, {{"team_size", blocks}, {"steps", steps}, {"table", table}}), options());
    const Records in = records_of(count, size);
    EXPECT_EQ(harness.pump(in),
              answers_of(count, [&](u64 n) { return stirred(in[n], steps, n, table); }));
  }
};
HEADRACE_IN_EVERY_MODE(Exchanges);

TEST_P(Exchanges, every_block_reads_what_all_have_written) {
  expect_stirred(101, 1, 4);
  expect_stirred(101, 3, 5);
  expect_stirred(2, 3, 2);
  expect_stirred(256, on_gpu() ? 8 : 4, 7, on_gpu() ? 3000 : 30);
}

TEST_P(Exchanges, a_broadcast_reaches_every_block) {
  for (const auto& [size, blocks] :
       {std::pair(40U, 1), {7U, 3}, {701U, on_gpu() ? 16 : 2}, {300U, on_gpu() ? 17 : 4}}) {
    const GraphHarness harness(
        graph({input("in", size),
               {"stir", "StirByBroadcast", {{"team_size", blocks}, {"steps", 7}}},
               output("out")},
              {{"in -> stir -> out"}}),
        options());
    const Records in = records_of(on_gpu() ? 600 : 20, size);
    EXPECT_EQ(harness.pump(in), answers_of(in.size(), [&](u64 n) { return stirred(in[n], 7, 0); }));
  }
}

TEST_P(Exchanges, teams_and_arrays_may_be_larger_than_a_cluster_and_its_memory) {
  expect_stirred(1000, on_gpu() ? 16 : 2, 3);
  expect_stirred(5001, on_gpu() ? 19 : 3, 2, 20);
  expect_stirred(70'001, 2, 2, 5);
}

TEST_P(Exchanges, stamped_words_serve_where_there_are_no_clusters) {
  setenv("HEADRACE_NO_CLUSTERS", "1", 1);  // NOLINT(concurrency-mt-unsafe): no run is going.
  expect_stirred(256, on_gpu() ? 8 : 2, 7, on_gpu() ? 3000 : 30);
  // The count of exchanges starts at the first sequence number.
  for (const u64 first : {(u64{1} << 31) - 50, (u64{1} << 32) - 50}) {
    const GraphHarness harness(stirring(40, {{"team_size", 3}}, {{"first_sequence", first}}),
                               options());
    const Records in = records_of(40, 40);
    const Answers got = harness.pump(in);
    for (u64 n = 0; n < in.size(); ++n) ASSERT_EQ(got.at(n).values, stirred(in[n], 3, n));
  }
  unsetenv("HEADRACE_NO_CLUSTERS");  // NOLINT(concurrency-mt-unsafe)
}

TEST_P(Exchanges, fused_stages_markers_and_changes_reach_every_block) {
  const GraphHarness harness(graph({input("in", 50),
                                    {"keep", "Keep"},
                                    {"f", "Affine", {{"gain", 3}}},
                                    {"stir", "Stir", {{"team_size", 3}}},
                                    {"batch", "Batch", {{"records", 1}}},
                                    output("out")},
                                   {{"in -> keep", {}},
                                    {"keep -> f", {.depth = 2}},
                                    {"f -> stir -> batch", {.fuse = true}},
                                    {"batch -> out"}}),
                             options());
  const Records in = records_of(90, 50);
  const Answers got = harness.pump(in, [&](const std::string& /*source*/, u64 n) {
    if (n % 30 == 0) harness.run.set("stir", {{"table", record_of(n, 50, 1)}, {"steps", n / 30}});
  });
  u64 earlier = 0;
  EXPECT_EQ(got, answers_of(
                     90,
                     [&](u64 n) {
                       return stirred(affine(in[n], 3, 0), u32(n / 30), earlier++,
                                      record_of(n / 30 * 30, 50, 1));
                     },
                     [&](u64 n) { return in[n][0] % 3 != 0; }));
}

TEST_P(Exchanges, teams_of_different_sizes_share_a_grid_and_read_held_records) {
  const GraphHarness harness(
      graph({input("in", 600),
             input("b", 600),
             {"sum", "StirSum", {{"team_size", 3}}},
             {"stir", "Stir", {{"team_size", 2}}},
             output("out")},
            {{"in -> sum.left -> stir -> out"}, {"b -> sum.right", {.hold = true}}}),
      options());
  for (u32 n = 0; n < 30; ++n) {
    if (n % 4 == 0) harness.push("b", Words(600, n));
    harness.push("in", record_of(n, 600));
    ASSERT_EQ(harness.take("out").values,
              stirred(stirred(affine(record_of(n, 600), 1, n / 4 * 4), 3, n), 3, n));
  }
}

TEST_P(Exchanges, a_failure_in_any_block_withholds_the_result) {
  GraphHarness harness(
      graph({input("in", 9), {"sum", "StirSum", {{"team_size", 3}}}, input("b", 9), output("out")},
            {{"in -> sum.left -> out"}, {"b -> sum.right"}}),
      options());
  for (const u32 x : {1, 13}) harness.push("b", Words(9, 0)), harness.push("in", Words(9, x));
  EXPECT_EQ(harness.rest("out", Status::failed).size(), 1);
  EXPECT_THAT([&] { harness.run.stop(); },
              testing::ThrowsMessage<Error>(HasSubstr("sum: record 1: met 13")));
}

TEST_P(Exchanges, an_abort_at_any_moment_ends_every_block) {
  for (u32 round = 0; round < 20; ++round) {
    GraphHarness harness(stirring(101, {{"team_size", 3}, {"steps", 20}}), options());
    for (u32 n = 0; n < round; ++n) harness.push("in", record_of(n, 101));
    harness.stop(0ns);
  }
}

TEST(ExchangePlans, a_team_is_a_cluster_and_keeps_its_rows_on_chip) {
  const Pipeline pipeline =
      graph({input("in", 200), {"stir", "Stir", {{"table", Words(200)}}}, output("out")},
            {{"in -> stir -> out"}});
  EXPECT_THAT(gpu_plan(pipeline), HasSubstr("8 blocks in a cluster, 112 B of arrays on chip"));
  const detail::Plan plan = plan_for_gpu(pipeline);
  EXPECT_THAT(detail::ptx_of(plan, 90), HasSubstr("st.async"));
  EXPECT_THAT(detail::ptx_of(plan, 75), Not(HasSubstr("st.async")));
}

}  // namespace
}  // namespace headrace::test
