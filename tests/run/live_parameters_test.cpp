// Tests parameters that change while records flow.
#include <atomic>
#include <future>
#include <thread>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;
using Change = std::map<std::string, Settings>;

class LiveParameters : public InEveryMode {
 protected:
  static Pipeline one_stage(const ConnectionOptions& into = {}) {
    return graph({input("in", 1), {"f", "Affine"}, output("out")},
                 {{"in -> f", into}, {"f -> out", {.depth = 1}}});
  }

  // One thread sets `change(version)` over and over, while this one keeps every ring busy and
  // compares each result with `make(sequence, version)`.
  static void expect_whole_changes(const GraphHarness& harness,
                                   const std::vector<std::string>& sources, u32 size, u64 changes,
                                   const std::function<Change(u64)>& change,
                                   const std::function<Words(u64, u64)>& make) {
    if (is_sanitized()) changes = std::min<u64>(changes, 600);
    std::atomic<u64> seen = 0;
    auto setter = std::async(std::launch::async, [&] {
      const Clock::time_point deadline = Clock::now() + 4 * wait_limit;
      for (u64 version = 1; version <= changes; ++version) {
        // Some versions come and go unused, but most are named by a result.
        while (seen + 4 < version && Clock::now() < deadline) std::this_thread::yield();
        ASSERT_EQ(harness.run.set(change(version), wait_limit), version);
      }
    });
    std::vector<u64> sent(sources.size());
    u64 wrong = 0;
    for (u64 n = 0; seen < changes; ++n) {
      for (u64 i = 0; i < sources.size(); ++i) {
        for (; sent[i] < n + 2 + i; ++sent[i]) harness.push(sources[i], record_of(sent[i], size));
      }
      const Answer answer = harness.take("out");
      wrong += answer.version < seen || answer != Answer{n, make(n, answer.version)};
      seen = answer.version;
      if (setter.valid() && setter.wait_for(0s) == std::future_status::ready) setter.get();
      if (HasFailure()) break;
    }
    EXPECT_EQ(wrong, 0);
  }
};
HEADRACE_IN_EVERY_MODE(LiveParameters);

TEST_P(LiveParameters, a_change_holds_from_the_next_record_on) {
  const GraphHarness harness(one_stage(), options());
  for (u32 n = 0; n < 3; ++n) harness.push("in", {10});
  EXPECT_EQ(harness.run.set("f", {{"gain", 2}}), 1);
  EXPECT_EQ(harness.run.set("f", {{"offset", 1}}), 2);
  harness.push("in", {10});
  for (u32 n = 0; n < 4; ++n) {
    const Answer answer = harness.take("out");
    EXPECT_EQ(answer.values, Words{n < 3 ? 10U : 21U});
    EXPECT_EQ(answer.version, n < 3 ? 0 : 2);
  }
}

TEST_P(LiveParameters, scalars_of_joined_branches_change_together) {
  const GraphHarness harness(
      graph({input("a", 300),
             input("b", 300),
             {"f", "Affine", {{"replicas", 2}}},
             {"g", "Affine", {{"team_size", 2}}},
             {"mix", "Mix"},
             output("out")},
            {{"a -> f -> mix.left -> out", {.depth = 4}}, {"b -> g -> mix.right", {.depth = 4}}}),
      options());
  expect_whole_changes(
      harness, {"a", "b"}, 300, 3000,
      [](u64 v) -> Change {
        return {{"f", {{"gain", v + 1}, {"offset", 7 * v}}}, {"g", {{"offset", v}}}};
      },
      [](u64 n, u64 v) {
        return mix(affine(record_of(n, 300), v + 1, 7 * v), affine(record_of(n, 300), 1, v));
      });
}

TEST_P(LiveParameters, lists_of_ranges_change_whole) {
  const auto ranges_at = [](u64 v) {
    std::vector<Range> ranges;
    for (u32 i = 0; i <= v % 7; ++i) {
      const auto first = u32((v * 131 + i * 517) % 1900);
      ranges.push_back({first, first + u32((v + i * 29) % 100)});
    }
    return ranges;
  };
  const GraphHarness harness(
      graph(
          {input("in", 2000),
           {"cut",
            "Cut",
            {{"ranges", ranges_at(0)}, {"lanes", 3}, {"max_ranges", 7}, {"max_range_length", 100}}},
           {"f", "Prefix"},
           output("out")},
          {{"in -> cut -> f -> out", {.depth = 4}}}),
      options());
  expect_whole_changes(
      harness, {"in"}, 2000, 2000,
      [&](u64 v) -> Change { return {{"cut", {{"ranges", ranges_at(v)}}}}; },
      [&](u64 n, u64 v) { return prefix(cut(record_of(n, 2000), ranges_at(v))); });
}

TEST_P(LiveParameters, large_arrays_change_whole) {
  constexpr u32 size = 10'000;
  const auto table_at = [](u64 v) { return record_of(v, size >> v % 3, 1); };
  const GraphHarness harness(graph({input("in", size),
                                    {"f", "Lookup", {{"table", table_at(0)}, {"team_size", 2}}},
                                    {"g", "Digest"},
                                    output("out")},
                                   {{"in -> f -> g -> out", {.depth = 4}}}),
                             options());
  expect_whole_changes(
      harness, {"in"}, size, on_gpu() ? 2000 : 400,
      [&](u64 v) -> Change { return {{"f", {{"table", table_at(v)}}}}; },
      [&](u64 n, u64 v) {
        Words record = record_of(n, size);
        const Words table = table_at(v);
        for (u32 i = 0; i < size; ++i) record[i] += table[i % table.size()];
        return digest(record);
      });
}

TEST_P(LiveParameters, versions_that_no_record_has_take_no_room) {
  const GraphHarness harness(one_stage(), options());
  for (u32 offset = 1; offset <= 600; ++offset) harness.run.set("f", {{"offset", offset}}, 0ns);
  harness.push("in", {0});
  EXPECT_EQ(harness.take("out").values, Words{600});
}

TEST_P(LiveParameters, versions_that_end_within_a_window_take_no_room) {
  const GraphHarness harness(one_stage({.window = 600}), options());
  for (u32 offset = 1; offset <= 600; ++offset) {
    harness.run.set("f", {{"offset", offset}}, wait_limit);
    harness.push("in", {0});
  }
  const Answer answer = harness.take("out");
  EXPECT_EQ(answer.values, Words(600, 600));
  EXPECT_EQ(answer.version, 600);
}

TEST_P(LiveParameters, versions_that_a_filter_keeps_from_a_tap_take_no_room) {
  const GraphHarness harness(
      graph({input("in", 1), {"keep", "Keep"}, {"f", "Affine"}, output("out")},
            {{"in -> keep"}, {"keep -> f", {.policy = Policy::latest}}, {"f -> out"}}),
      options());
  for (u32 offset = 1; offset <= 600; ++offset) {
    harness.run.set("f", {{"offset", offset}}, wait_limit);
    harness.push("in", {offset < 600 ? 3U : 1U});
  }
  EXPECT_EQ(harness.take("out"), (Answer{599, {601}}));
}

TEST_P(LiveParameters, too_many_versions_in_flight_are_refused_until_results_are_taken) {
  const GraphHarness harness(one_stage(), options());
  harness.push("in", {0});
  u32 offset = 1;
  const auto set_for_ever = [&] {
    for (;; ++offset) {
      harness.run.set("f", {{"offset", offset}}, 20ms);
      harness.push("in", {0});
    }
  };
  EXPECT_THAT(set_for_ever, ThrowsMessage<Error>(HasSubstr("f: records in flight hold 256")));
  for (u32 n = 0; n < offset; ++n) ASSERT_EQ(harness.take("out").values, Words{n});
  EXPECT_EQ(harness.run.set("f", {{"offset", 0}}, wait_limit), offset);
}

TEST_P(LiveParameters, a_refused_change_changes_nothing) {
  const GraphHarness harness(
      graph({input("in", 3), {"f", "Affine"}, {"box", "Boxcar"}, {"g", "Digest"}, output("out")},
            {{"in -> f -> box -> g -> out"}}),
      options());
  const auto expect_refusal = [&](const std::string& node, const Settings& settings,
                                  const char* words) {
    EXPECT_THAT([&] { harness.run.set({{"f", {{"gain", 2}}}, {node, settings}}); },
                ThrowsMessage<InputError>(HasSubstr(words)));
  };
  expect_refusal("box", {{"taps", 2}}, "box: `taps` is fixed while running");
  expect_refusal("g", {{"length", 3}}, "g: these settings change the size of its output");
  expect_refusal("g", {{"lenght", 2}}, "length");
  expect_refusal("out", {}, "is not a stage of this run");
  harness.push("in", {1, 2, 3});
  const Answer answer = harness.take("out");
  EXPECT_EQ(answer.values, digest({6}));
  EXPECT_EQ(answer.version, 0);
}

}  // namespace
}  // namespace headrace::test
