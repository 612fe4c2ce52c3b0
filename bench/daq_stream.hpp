// Sends the digitizer's records through the peak finder.
#pragma once

#include <future>
#include <memory>
#include <unordered_map>

#include "daq_records.hpp"
#include "simulated_digitizer.hpp"
#include "workloads.hpp"

namespace headrace::bench {

inline std::shared_ptr<const DaqRecords> whole_records() {
  return std::make_shared<DaqRecords>(std::vector<Range>{{0, digitizer::samples - 1}});
}

// What a run that changes its parameters sets in each version.
inline i32 height_in(u64 version) { return DaqRecords::min_height + 500 * i32(version % 5); }

inline Settings peak_settings(const DaqRecords& records) {
  return {{"ranges", records.ranges()},
          {"height", DaqRecords::min_height},
          {"prominence", DaqRecords::min_prominence},
          {"width", DaqRecords::min_width}};
}

inline Pipeline peak_finder(const DaqRecords& records, const char* buffers = "none") {
  return row({{"dtype", "int32"}, {"shape", records.samples()}, {"buffers", buffers}},
             {{"peaks", peak_settings(records)}});
}

// Takes results to the stream's end, checking each against the record that its tag names. The run
// stops first if that fails, which frees the producer.
template <class End, class Produce, class Note>
void stream(Run& run, const DaqRecords& records, const End& end, Produce produce, Note note) {
  const Reader<Peak> reader = run.reader<Peak>("out");
  std::future<void> producer = std::async(std::launch::async, [&] {
    produce();
    end.close();
  });
  Result<Peak> result;
  while ((result = reader.take(wait_limit))) {
    note(result);
    if (!records.are_right(result.tag, result.values, height_in(result.version))) break;
  }
  run.stop();
  producer.get();
  require(result.status == Status::ended, "a result is wrong or missing");
}

// No core can write as fast as the link reads, so slots are filled on the first lap, which is not
// timed, and published again from then on. The clock starts once the first lap is answered.
inline Measurement at_full_speed(Run& run, const DaqRecords& records, u32 count) {
  constexpr u32 timed_flag = 0x100;
  const Writer<i32> writer = run.writer<i32>("in");
  const auto produce = [&] {
    std::unordered_map<const i32*, u64> filled;
    for (u32 timed = 0; timed < count;) {
      const Slot<i32> slot = writer.claim();
      if (!slot) return;
      const auto [entry, is_new] = filled.try_emplace(slot.samples.data(), filled.size());
      if (is_new) {
        records.write(entry->second, slot.samples.data());
      } else {
        ++timed;
      }
      const u32 flags = is_new ? 0 : timed_flag;
      if (writer.publish({.tag = entry->second, .flags = flags}) != Status::ok) return;
    }
  };
  Clock::time_point start;
  Clock::time_point end;
  stream(run, records, writer, produce, [&](const Result<Peak>& result) {
    ((result.flags & timed_flag) != 0 ? end : start) = Clock::now();
  });
  return from_throughput(count, records.bytes(), end - start);
}

}  // namespace headrace::bench
