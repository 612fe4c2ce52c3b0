// A run of uint32 records, and the ways in which tests feed it.
#pragma once

#include <gmock/gmock.h>

#include <span>
#include <vector>

#include "support/backends.hpp"

namespace headrace::test {

using namespace std::chrono_literals;
using Words = std::vector<u32>;

inline Settings words(u32 count, Settings more = {}) {
  more.insert({{"dtype", "uint32"}, {"shape", count}});
  return more;
}

// A sample that differs with every record and place, so that a stale one shows.
inline u32 sample_of(u64 sequence, u64 index) { return u32(sequence * 2654435761U + index * 97); }

struct Stream {
  Stream(const Pipeline& pipeline, const RunOptions& options)
      : run(pipeline, options), writer(run.writer<u32>("in")), reader(run.reader<u32>("out")) {}

  Words take_values() const {
    const Result<u32> result = reader.take(wait_limit);
    EXPECT_EQ(result.status, Status::ok);
    return {result.values.begin(), result.values.end()};
  }

  Words answer(const Words& record, const Metadata& metadata = {}) const {
    EXPECT_EQ(writer.push(record, metadata, wait_limit), Status::ok);
    return take_values();
  }

  // Pushes until neither ring has had room for a while, and returns how many records went in.
  u64 fill_up(const Words& record) const {
    u64 count = 0;
    while (writer.push(record, {}, 200ms) == Status::ok) ++count;
    return count;
  }

  // Keeps the ring as full as it can be until `count` records, from the sequence `first` on, have
  // been answered. `fill(sequence, samples)` writes a record, and `is_right(sequence, values)`
  // checks its result.
  template <class Fill, class IsRight>
  testing::AssertionResult pump(u64 count, Fill fill, IsRight is_right, u64 first = 0) const {
    const u64 end = first + count;
    u64 sent = first;
    for (u64 taken = first; taken < end; ++taken) {
      while (sent < end) {
        const Slot<u32> slot = writer.claim(sent == taken ? wait_limit : 0ns);
        if (!slot) break;
        fill(sent, slot.samples);
        if (writer.publish({.tag = ~sent++}) != Status::ok) break;
      }
      const Result<u32> result = reader.take(wait_limit);
      if (!result || result.sequence != taken || result.tag != ~taken ||
          !is_right(taken, result.values)) {
        return testing::AssertionFailure()
               << "record " << taken << " got status " << int(result.status) << ", sequence "
               << result.sequence << " and " << result.values.size() << " values";
      }
    }
    return testing::AssertionSuccess();
  }

  // The same through the stage `add`.
  testing::AssertionResult pump_through_add(u64 count, u64 size, u64 first = 0) const {
    return pump(
        count,
        [](u64 sequence, std::span<u32> samples) {
          for (u64 i = 0; i < samples.size(); ++i) samples[i] = sample_of(sequence, i);
        },
        [size](u64 sequence, std::span<const u32> values) {
          bool right = values.size() == size;
          for (u64 i = 0; i < values.size(); ++i) right &= values[i] == sample_of(sequence, i) + 1;
          return right;
        },
        first);
  }

  Run run;
  Writer<u32> writer;
  Reader<u32> reader;
};

}  // namespace headrace::test
