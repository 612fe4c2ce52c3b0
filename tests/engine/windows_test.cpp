// Tests connections that rewindow a stream: cut it into records of another length, which may
// overlap.
#include <numeric>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

class Windows : public InEveryMode {
 protected:
  static Pipeline windowed(u32 size, u32 window, u32 overlap, const Settings& source = {}) {
    return graph({input("in", size, source), {"f", "Affine"}, output("out")},
                 {{"in -> f", {.depth = 3, .window = window, .overlap = overlap}}, {"f -> out"}});
  }

  static Words signal_of(const Records& records) {
    Words signal;
    for (const Words& record : records) signal.insert(signal.end(), record.begin(), record.end());
    return signal;
  }
};
HEADRACE_IN_EVERY_MODE(Windows);

TEST_P(Windows, each_starts_a_hop_after_the_last_and_the_leftover_is_counted) {
  struct Cutting {
    u32 size, window, overlap;
  };
  for (const auto [size, window, overlap] : {Cutting{7, 3, 0},
                                             {3, 11, 4},
                                             {5, 5, 4},
                                             {1000, 333, 1},
                                             {301, 2000, 777},
                                             {9001, 20'000, 9}}) {
    SCOPED_TRACE(testing::Message() << size << " into " << window);
    GraphHarness harness(windowed(size, window, overlap, {{"first_sequence", 1'000'000}}),
                         options());
    const Records in = records_of(41, size);
    const Words signal = signal_of(in);
    const u32 hop = window - overlap;
    const u64 count = (signal.size() - window) / hop + 1;
    EXPECT_EQ(harness.pump(in), answers_of(count, [&](u64 n) {
                return Words(&signal[n * hop], &signal[n * hop] + window);
              }));
    const Counters counters = harness.stop();
    EXPECT_EQ(counters.answered, 41);
    EXPECT_EQ(connection(counters, "in -> f").leftover, (signal.size() - window) % hop);
  }
}

TEST_P(Windows, a_filter_sees_no_seam) {
  const GraphHarness harness(
      graph({input("in", 100), {"f", "Affine"}, {"box", "Boxcar", {{"taps", 9}}}, output("out")},
            {{"in -> f"}, {"f -> box", {.window = 264, .overlap = 8}}, {"box -> out"}}),
      options());
  const Records in = records_of(100, 100);
  const Words signal = signal_of(in);
  Records pieces;
  for (const Answer& answer : harness.pump(in)) pieces.push_back(answer.values);
  Words expected(39 * 256);
  for (u64 i = 0; i < expected.size(); ++i) expected[i] = std::reduce(&signal[i], &signal[i + 9]);
  EXPECT_EQ(signal_of(pieces), expected);
}

TEST_P(Windows, none_spans_a_lost_record) {
  const GraphHarness harness(windowed(2, 3, 1), options());
  const Answers got = harness.pump({{0, 1}, {2, 3}, {}, {6, 7}, {8, 9}, {10, 11}});
  ASSERT_EQ(got, (Answers{{0, {0, 1, 2}}, {3, {6, 7, 8}}, {4, {8, 9, 10}}}));
  EXPECT_EQ(got[1].flags, RecordFlag::after_loss);
  EXPECT_EQ(got[2].flags, 0);
}

TEST_P(Windows, none_spans_a_filtered_record) {
  const GraphHarness harness(
      graph({input("in", 2), {"keep", "Keep", {{"unless", 4}}}, output("out")},
            {{"in -> keep"}, {"keep -> out", {.window = 3, .overlap = 1}}}),
      options());
  EXPECT_EQ(harness.pump({{1, 1}, {2, 3}, {4, 5}, {6, 7}, {9, 9}}),
            (Answers{{0, {1, 1, 2}}, {3, {6, 7, 9}}}));
}

TEST_P(Windows, one_has_the_tag_of_the_record_that_completes_it) {
  const GraphHarness harness(windowed(2, 3, 0), options());
  harness.push("in", {1, 2}, {.tag = 10});
  harness.push("in", {3, 4}, {.tag = 11});
  EXPECT_EQ(harness.take("out").tag, 11);
}

TEST_P(Windows, after_a_join_they_count_from_the_earlier_stream) {
  const GraphHarness harness(
      graph({input("a", 2, {{"first_sequence", 3}}), input("b", 2), {"mix", "Mix"}, output("out")},
            {{"a -> mix.left"}, {"b -> mix.right"}, {"mix -> out", {.window = 4}}}),
      options());
  EXPECT_EQ(harness.pump({{"a", counting(5, 2)}, {"b", Records(8, {0, 0})}}, {"out"})["out"],
            (Answers{{2, {1, 1, 2, 2}}, {3, {3, 3, 4, 4}}}));
}

TEST_P(Windows, an_unread_tap_of_them_stalls_nothing) {
  GraphHarness harness(
      graph({input("in", 10), output("out"), output("tap")},
            {{"in -> out", {.depth = 2}}, {"in -> tap", {.policy = Policy::latest, .window = 35}}}),
      options());
  const Records in = records_of(200, 10);
  const Words signal = signal_of(in);
  EXPECT_EQ(harness.pump(in).size(), 200);
  const Counters counters = harness.stop();
  EXPECT_EQ(harness.rest("tap"), (Answers{{56, {&signal[56 * 35], &signal[57 * 35]}}}));
  EXPECT_EQ(counters.answered, 200);
  EXPECT_EQ(connection(counters, "in -> tap").dropped, 56);
  EXPECT_EQ(connection(counters, "in -> tap").leftover, 5);
}

}  // namespace
}  // namespace headrace::test
