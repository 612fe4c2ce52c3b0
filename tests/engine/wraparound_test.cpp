// Tests counts that pass a power of two. `first_sequence` is the start of sequence numbers, of
// positions in rings and queues, and of the lap counts in stamps.
#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using Wraparound = InEveryMode;
HEADRACE_IN_EVERY_MODE(Wraparound);

// Payloads travel in heads, in bodies and in lanes' stamped parts, and leave by a ring and a queue.
TEST_P(Wraparound, counts_that_start_just_below_a_power_of_two_pass_it_in_step) {
  constexpr u32 count = 24;
  for (const u32 bits : {16, 31, 32}) {
    for (const u32 size : {4, 1200}) {
      const u64 first = (u64{1} << bits) - 2;
      GraphHarness harness(graph({input("in", size, {{"first_sequence", first}}),
                                  {"f", "Affine", {{"gain", 3}, {"lanes", 2}}},
                                  {"sums", "Prefix", {{"replicas", 2}}},
                                  {"mix", "Mix"},
                                  {"some", "Select"},
                                  output("x"),
                                  output("y")},
                                 {{"in -> f -> sums -> mix.left -> x", {.depth = 3}},
                                  {"in -> mix.right", {.depth = 3}},
                                  {"sums -> some -> y", {.depth = 3}}}),
                           options(false));
      const Records records = records_of(count, size);
      const auto answers = harness.pump({{"in", records}}, {"x", "y"});
      Answers mixed;
      Answers selected;
      for (u32 n = 0; n < count; ++n) {
        const Words sums = prefix(affine(records[n], 3, 0));
        mixed.push_back({first + n, mix(sums, records[n])});
        selected.push_back({first + n, multiples(sums, 2)});
      }
      EXPECT_EQ(answers.at("x"), mixed);
      EXPECT_EQ(answers.at("y"), selected);
      EXPECT_EQ(harness.stop().answered, count);
    }
  }
}

}  // namespace
}  // namespace headrace::test
