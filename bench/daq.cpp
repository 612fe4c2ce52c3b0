// A digitizer's records: 20 ranges of each on a schedule, or all of each at full speed.
// The sweep varies their size and their number of peaks.
#include <atomic>
#include <memory>

#include "baselines/baselines.hpp"
#include "daq_stream.hpp"
#include "simulated_digitizer.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

using namespace std::chrono_literals;

// Changes a run on a thread of its own, at most until that is over, and counts how often.
using Changer = std::function<void(const Run&, std::atomic<u64>& made)>;

// By then the run has the memory of two plans, which it uses in turn.
constexpr u64 warm_up_changes = 4;

void keep_setting(const Run& run, std::atomic<u64>& made) {
  while (!run.wait(1ms)) run.set("peaks0", {{"height", height_in(++made)}});
}

// A display of the tall peaks comes and goes, at even intervals.
void plug_tap(const Run& run, const DaqRecords& records, u64 changes, double seconds,
              std::atomic<u64>& made) {
  std::array pipelines{peak_finder(records), peak_finder(records)};
  const Node tap = pipelines[0].add("tap", "select", {{"where", "height > 1000"}});
  pipelines[0].connect({"peaks0", "out"}, tap.in, {.policy = Policy::drop});
  pipelines[0].connect(tap.out, pipelines[0].add("display", "csv", {{"path", "/dev/null"}}).in);
  const Duration interval(i64(0.9e9 * seconds / double(changes)));
  try {
    for (auto due = Clock::now(); made < changes && !run.wait(due - Clock::now()); ++made) {
      run.rewire(pipelines.at(made % 2));
      due += interval;
    }
  } catch (const Error&) {
    if (!run.wait(wait_limit)) throw;
  }
}

// Each record is complete at its scheduled time, or lost if the ring has no slot by then. With a
// changer, the stream stays open for at least one change, and the memory is watched from its
// first hundredth on.
Measurement paced(const DaqRecords& records, double seconds, const RunOptions& options = {},
                  const Changer& change = {}) {
  const auto count = u64(std::ceil(std::chrono::duration<double>(seconds) / digitizer::period));
  std::vector<Duration> times(count);
  u64 answered = 0;
  Run run(peak_finder(records), options);
  const Writer<i32> writer = run.writer<i32>("in");
  std::atomic<u64> changes = 0;
  std::future<void> changer;
  if (change) changer = std::async(std::launch::async, change, std::cref(run), std::ref(changes));
  const auto produce = [&] {
    Clock::time_point due = Clock::now() + 1ms;
    for (u64 i = 0; i < count; ++i, due += digitizer::period) {
      const Slot<i32> slot = writer.claim(due - Clock::now());
      if (slot.status == Status::full) {
        writer.count_lost();
        continue;
      }
      if (!slot) return;
      records.write(i, slot.samples.data());
      spin_until(due);
      if (writer.publish({.tag = i, .timestamp = due}) != Status::ok) return;
    }
    while (change && changes == 0 && changer.wait_for(1ms) != std::future_status::ready) {
    }
  };
  std::optional<double> warm_mb;
  stream(run, records, writer, produce, [&](const Result<Peak>& result) {
    times[answered] = Clock::now() - result.timestamp;
    if (++answered > count / 100 && changes >= warm_up_changes && !warm_mb) warm_mb = resident_mb();
  });
  const double last_mb = resident_mb();
  times.resize(answered);
  Measurement measurement = from_latencies(std::move(times), count - answered);
  if (!change) return measurement;
  if (warm_mb) measurement.memory_mb = last_mb - *warm_mb;
  changer.get();
  measurement.changes = changes;
  return measurement;
}

Measurement one_at_a_time(const DaqRecords& records, u32 count, const RunOptions& options) {
  return time_slots<i32, Peak>(
      peak_finder(records), options, count,
      [&](u32 i, i32* slot, const Writer<i32>& /*writer*/) { records.write(i, slot); },
      [&](u32 i, std::span<const Peak> peaks) { return records.are_right(i, peaks); });
}

Measurement at_full_speed(const DaqRecords& records, u32 count, const RunOptions& options) {
  Run run(peak_finder(records), options);
  return bench::at_full_speed(run, records, count);
}

// Adds the baselines that need a GPU. The floor has a block for each 4 kB, up to as many as fill
// the link.
void add_daq_baselines(std::vector<Variant>& variants,
                       const std::shared_ptr<const DaqRecords>& records, u32 count) {
  if constexpr (has_baselines) {
    u32 bytes = 0;
    for (const Range range : records->ranges()) bytes += range.size() * sizeof(i32);
    const u32 blocks = std::min(divide_up(bytes, 4096U), 64U);
    variants.push_back({"floor", [=] { return read_floor(bytes, blocks, count); }});
    variants.push_back({"launch", [=] { return daq_by(Launching::directly, *records, count); }});
    variants.push_back({"graph", [=] { return daq_by(Launching::by_graph, *records, count); }});
  }
}

u32 a_tenth_of(u32 count) { return std::max(count / 10, 100U); }

// The ranges scale with the record. None is long enough for a team of several blocks, so every
// point has the kernel of `daq`.
std::vector<Variant> sweep_point(u32 samples, u32 pulses, u32 count, bool on_gpu) {
  const auto records = std::make_shared<DaqRecords>(digitizer::ranges(samples), samples, pulses);
  std::vector<Variant> variants{{"headrace", [=] { return one_at_a_time(*records, count, {}); }}};
  if (on_gpu) add_daq_baselines(variants, records, count);
  variants.push_back({"cpu", [=] { return one_at_a_time(*records, a_tenth_of(count), one_core); }});
  return variants;
}

}  // namespace

std::vector<Variant> daq(const Request& request, bool on_gpu) {
  const auto records = std::make_shared<DaqRecords>(digitizer::ranges());
  const u32 count = request.records;
  std::vector<Variant> variants{{"headrace", [=] { return paced(*records, request.seconds); }}};
  if (on_gpu) add_daq_baselines(variants, records, count);
  variants.push_back({"cpu", [=] { return one_at_a_time(*records, count, one_core); }});
  return variants;
}

std::vector<Variant> daq_opencl(const Request& request, bool /*on_gpu*/) {
  const auto records = std::make_shared<DaqRecords>(digitizer::ranges());
  const RunOptions opencl{.backend = Backend::opencl};
  return {{"headrace", [=] { return paced(*records, request.seconds, opencl); }},
          {"singly", [=] { return one_at_a_time(*records, request.records, opencl); }}};
}

std::vector<Variant> soak(const Request& request, bool /*on_gpu*/) {
  return {{"headrace", [=] {
             return paced(DaqRecords(digitizer::ranges()), request.seconds, {}, keep_setting);
           }}};
}

std::vector<Variant> rewire(const Request& request, bool /*on_gpu*/) {
  const auto with = [](u64 changes, double seconds) {
    const DaqRecords records(digitizer::ranges());
    return paced(records, seconds, {}, [&](const Run& run, std::atomic<u64>& made) {
      plug_tap(run, records, changes, seconds, made);
    });
  };
  return {{"headrace", [=] { return with(200, request.seconds); }},
          {"longer", [=] { return with(1000, 5 * request.seconds); }}};
}

std::vector<Variant> daq_full(const Request& request, bool on_gpu) {
  const auto records = whole_records();
  const u32 count = request.records;
  std::vector<Variant> variants{{"headrace", [=] { return at_full_speed(*records, count, {}); }}};
  if (!on_gpu) return variants;
  if constexpr (has_baselines) {
    variants.push_back({"floor", [=] { return link_floor(records->bytes(), count); }});
    variants.push_back(
        {"launch", [=] { return daq_full_by(Launching::directly, *records, count); }});
    variants.push_back(
        {"graph", [=] { return daq_full_by(Launching::by_graph, *records, count); }});
  }
  variants.push_back({"cpu", [=] { return at_full_speed(*records, fewer(count), one_core); }});
  return variants;
}

std::vector<Variant> sweep_centre(const Request& request, bool on_gpu) {
  return sweep_point(digitizer::samples, digitizer::pulses, request.records, on_gpu);
}

std::vector<Variant> sweep_small(const Request& request, bool on_gpu) {
  return sweep_point(digitizer::samples / 10, digitizer::pulses / 10, request.records, on_gpu);
}

// Writing one of these records takes several times as long as answering it.
std::vector<Variant> sweep_large(const Request& request, bool on_gpu) {
  return sweep_point(digitizer::samples * 10, digitizer::pulses * 10, a_tenth_of(request.records),
                     on_gpu);
}

std::vector<Variant> sweep_sparse(const Request& request, bool on_gpu) {
  return sweep_point(digitizer::samples, digitizer::pulses / 10, request.records, on_gpu);
}

std::vector<Variant> sweep_dense(const Request& request, bool on_gpu) {
  return sweep_point(digitizer::samples, digitizer::pulses * 10, request.records, on_gpu);
}

}  // namespace headrace::bench
