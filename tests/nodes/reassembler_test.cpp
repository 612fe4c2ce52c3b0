// Tests how records are put together from packets, with no socket and no clock.
#include <gmock/gmock.h>

#include <map>
#include <random>
#include <set>

#include "support/packets.hpp"

namespace headrace::test {
namespace {

using detail::udp::PacketLayout;

constexpr u32 payload = 8;

// The payload is left for the packets to show.
PacketLayout layout_of(u32 parts, u32 counter_bytes = 4) {
  return PacketLayout{.sequence = {1, counter_bytes, true}}.for_records(parts * payload, "in");
}

// The counters that are not 0, other than `received`.
std::string faults_in(const PacketCounters& counters) {
  std::string text;
  for (const auto& [name, count] : {std::pair("lost", counters.lost),
                                    {"late", counters.late},
                                    {"repeated", counters.repeated},
                                    {"foreign", counters.foreign},
                                    {"restarts", counters.restarts}}) {
    if (count != 0) text += std::string("; ") + name + " " + std::to_string(count);
  }
  return text;
}

// A script has packets as NUMBER or NUMBER/BYTES, and "..." for a silence. The result must not
// depend on how they are batched.
std::string after(const std::string& script, const PacketLayout& layout) {
  std::set<std::string> outcomes;
  for (const u32 batch_size : {1U, 2U, PacketHarness::max_batch}) {
    PacketHarness harness(layout, payload);
    std::vector<Arrival> batch;
    for (const std::string_view word : detail::split(script, " ")) {
      if (word == "..." || batch.size() == batch_size) harness.receive(std::exchange(batch, {}));
      if (word == "...") {
        harness.fall_silent();
        continue;
      }
      const std::vector<std::string_view> parts = detail::split(word, "/");
      batch.push_back({*detail::to_number<u64>(parts[0])});
      if (parts.size() == 2) batch.back().bytes = detail::to_number<u32>(parts[1]);
    }
    harness.receive(batch);
    outcomes.insert(harness.outcome() + faults_in(harness.counters()));
  }
  return detail::joined({outcomes.begin(), outcomes.end()}, " or ");
}

TEST(Reassembler, counter_of_any_width_wraps_even_in_mid_record) {
  EXPECT_EQ(after("65534 65535 0 2 ...", layout_of(1, 2)),
            "65534:# 65535:# 0:# lost:1 2:#; lost 1");
  EXPECT_EQ(after("252 253 254 255 0 1 2 3 4", layout_of(3, 1)), "252:### 255:### 2:###");
  EXPECT_EQ(after("18446744073709551615 0", layout_of(1, 8)), "18446744073709551615:# 0:#");
}

TEST(Reassembler, packets_out_of_order_find_their_places_and_a_copy_is_counted) {
  EXPECT_EQ(after("0 2 1 3 3 5 ...", layout_of(3)), "0:### 3:#-#; lost 1; repeated 1");
  EXPECT_EQ(after("2 4 0 5 3 1 0", layout_of(3)), "0:### 3:###; repeated 1");
}

TEST(Reassembler, packet_after_its_record_has_gone_is_late) {
  EXPECT_EQ(after("0 2 ... 1 1 3 4 5", layout_of(3)), "0:#-# 3:###; lost 1; late 1; repeated 1");
}

TEST(Reassembler, restart_is_followed_at_once_and_loses_nothing) {
  EXPECT_EQ(after("5000 5001 0 1 2", layout_of(1)), "5000:# 5001:# 0:# 1:# 2:#; restarts 1");
  EXPECT_EQ(after("65000 65001 ... 1 0", layout_of(1, 2)), "65000:# 65001:# 0:# 1:#; restarts 1");
  EXPECT_EQ(after("40000 0 1", layout_of(1, 2)), "40000:# 0:# 1:#; restarts 1");
  EXPECT_EQ(after("0 1 ... 0 ... 1", layout_of(1)), "0:# 1:# 0:# 1:#; restarts 1");
  EXPECT_EQ(after("0 900000000 900000001", layout_of(1)),
            "0:# 900000000:# 900000001:#; restarts 1");
  EXPECT_EQ(after("600 601 0 1 2", layout_of(3)), "600:##- 0:###; lost 1; restarts 1");
}

std::string counting(u64 first, u64 end, const std::string& suffix = "") {
  std::string words;
  for (u64 number = first; number < end; ++number) words += std::to_string(number) + suffix + " ";
  return words;
}

TEST(Reassembler, old_copies_are_no_restart_however_old_or_many) {
  const auto expect = [](u64 count, const std::string& copies, const std::string& faults) {
    const std::string last = std::to_string(count);
    EXPECT_EQ(after(counting(0, count) + copies + last, layout_of(1)),
              counting(0, count, ":#") + last + ":#; " + faults);
  };
  expect(100, "50 51 ", "repeated 2");
  expect(100, "... 50 51 ", "repeated 2");
  expect(10, "... 8 9 ", "repeated 2");
  expect(200, counting(50, 150), "repeated 100");
  expect(5000, "50 51 ", "late 2");
}

TEST(Reassembler, restart_among_numbers_that_have_come_is_found) {
  for (const u64 first : {0, 1000}) {
    EXPECT_THAT(
        after(counting(first, first + 100) + counting(first, first + 2) + "...", layout_of(1)),
        testing::EndsWith(counting(first, first + 1, ":#") + std::to_string(first + 1) +
                          ":#; restarts 1"));
  }
  EXPECT_THAT(after(counting(0, 200) + "... " + counting(20, 54) + "...", layout_of(1)),
              testing::EndsWith("199:# 52:# 53:#; repeated 32; restarts 1"));
}

TEST(Reassembler, numbers_that_do_not_count_are_logged_once) {
  for (const u64 step : {0, 256, 1 << 24}) {
    PacketHarness harness(layout_of(1), payload);
    for (u64 i = 0; i < 20; ++i) harness.receive({{i * step}});
    EXPECT_THAT(harness.lines(), testing::ElementsAre(testing::ContainsRegex(
                                     "numbers " + std::to_string(step) + ", .* sequence")));
  }
}

TEST(Reassembler, long_gap_is_a_loss) {
  EXPECT_EQ(after("0 100000 100001 ...", layout_of(1)),
            "0:# lost:99999 100000:# 100001:#; lost 99999");
}

TEST(Reassembler, one_wild_number_changes_nothing_else) {
  for (const std::string wild : {"40", "70000", "4000000000"}) {
    EXPECT_EQ(after("0 1 " + wild + " 2 3 4 5", layout_of(3)), "0:### 3:###; foreign 1");
    EXPECT_EQ(after("0 1 2 " + wild + " ... 3 4 5", layout_of(3)), "0:### 3:###; foreign 1");
  }
}

TEST(Reassembler, stream_that_starts_and_stops_in_mid_record_gives_what_it_has) {
  EXPECT_EQ(after("7 8 9 10 11 12 ...", layout_of(3)), "6:-## 9:### 12:#--; lost 3");
}

TEST(Reassembler, packets_of_a_wrong_size_are_foreign_even_if_they_come_first) {
  EXPECT_EQ(after("0 1/0 1/7 1/4 1/9 1 2 3/4 4/4", layout_of(3)), "0:###; foreign 6");
  EXPECT_EQ(after("0/5 0/4 1/4 0 1 2", layout_of(3)), "0:###; foreign 3");
}

TEST(Reassembler, given_payload_allows_a_short_or_padded_last_packet_and_a_count_from_one) {
  const PacketLayout layout =
      PacketLayout{.sequence = {0, 2, false}, .payload = payload, .first_packet = 1}.for_records(
          20, "in");
  EXPECT_EQ(after("1/4 1 2/4 2 3/4 4 5 6", layout), "1:### 4:###; foreign 2");
}

TEST(Reassembler, packets_in_order_land_in_their_slots) {
  PacketHarness harness(layout_of(2), payload);
  harness.receive({{0}});
  EXPECT_EQ(harness.receive({{1}, {2}, {3}, {4}, {5}}), 5);
  EXPECT_EQ(harness.outcome(), "0:## 2:## 4:##");
}

TEST(Reassembler, record_that_finds_the_ring_full_is_lost_whole) {
  PacketHarness harness(layout_of(2), payload, 2);
  harness.hold_slots(true);
  harness.receive({{0}, {1}, {2}, {3}, {4}, {5}, {6}});
  harness.hold_slots(false);
  harness.receive({{7}, {8}, {9}});
  EXPECT_EQ(harness.outcome() + faults_in(harness.counters()), "0:## 2:## lost:2 8:##");
}

TEST(Reassembler, joining_where_a_wrap_may_have_shifted_the_records_is_logged) {
  for (const u32 parts : {3, 4}) {
    PacketHarness harness(layout_of(parts, 2), payload);
    harness.receive({{600}});
    EXPECT_EQ(harness.lines().size(), parts == 3 ? 1 : 0);
  }
}

// The model: a record has exactly those of its packets that were neither dropped nor long delayed.
TEST(Reassembler, random_streams_give_what_the_model_does) {
  for (u32 seed = 0; seed < 200; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto one_in = [&](u32 n) { return random() % n == 0; };
    const u32 parts = 1 + random() % 40;
    const PacketLayout layout = layout_of(parts, 2 + random() % 7);
    const u64 mask = layout.sequence.mask();
    const u64 first = (mask - random() % 300) / parts * parts;
    const u64 count = (400 / parts + 1) * parts;
    const u64 gap = one_in(2) ? 200 : count;
    const u64 gap_length = 20 + random() % 100;

    // By their time of arrival. The ends of the stream and of its gap are left alone.
    std::multimap<u64, Arrival> arrivals;
    std::vector<bool> is_present(count);
    PacketCounters expected;
    for (u64 i = 0; i < count; ++i) {
      if (i >= gap && i < gap + gap_length) continue;
      const bool is_calm =
          i < 2 * parts || i + 1 == count || (i + 8 > gap && i < gap + gap_length + 2);
      if (!is_calm && one_in(12)) {
        if (one_in(2) || i + 150 >= count || (i + 160 > gap && i < gap + gap_length)) continue;
        arrivals.emplace(i + 150, first + i);
        ++expected.late;
        continue;
      }
      is_present[i] = true;
      arrivals.emplace(i + (is_calm ? 0 : random() % 6), first + i);
      if (is_calm || !one_in(6)) continue;
      const std::array<Arrival, 4> extras{{{first + i},
                                           {first + i + 10000 + i % 100 * 100},
                                           {first + i + 1, random() % payload},
                                           {first + i + 1, payload, true}}};
      const u32 kind = random() % extras.size();
      arrivals.emplace(i + random() % 6, extras[kind]);
      ++(kind == 0 ? expected.repeated : expected.foreign);
    }
    expected.lost = std::ranges::count(is_present, false);
    std::vector<std::string> words;
    for (u64 i = 0, lost = 0; i < count; i += parts) {
      std::string has;
      for (u64 part = 0; part < parts; ++part) has += is_present[i + part] ? '#' : '-';
      lost = has.find('#') == std::string::npos ? lost + 1 : 0;
      if (lost > 1) words.pop_back();
      words.push_back(lost != 0 ? "lost:" + std::to_string(lost)
                                : std::to_string((first + i) & mask) + ":" + has);
    }

    PacketHarness harness(layout, payload);
    std::vector<Arrival> batch;
    for (const auto& [time, arrival] : arrivals) {
      batch.push_back(arrival);
      if (one_in(6) || batch.size() == PacketHarness::max_batch)
        harness.receive(std::exchange(batch, {}));
    }
    harness.receive(batch);
    harness.finish();
    ASSERT_EQ(harness.outcome() + faults_in(harness.counters()),
              detail::joined(words, " ") + faults_in(expected));
    ASSERT_EQ(harness.counters().received, arrivals.size());
  }
}

}  // namespace
}  // namespace headrace::test
