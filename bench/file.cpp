// The `file` workloads: search a long input in pageable memory, and time the copy and the search
// alone for comparison.
#include <unistd.h>

#include <cstring>
#include <thread>

#include "baselines/baselines.hpp"
#include "daq_stream.hpp"

namespace headrace::bench {
namespace {

template <class Work>
void on_threads(u64 count, const Work& work) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (u64 number = 0; number < count; ++number) threads.emplace_back(work, number);
}

// Records in ordinary memory. Where they would take over a quarter of it, fewer are read in laps.
class Pageable {
 public:
  Pageable(const DaqRecords& records, u64 count)
      : samples_(records.samples()),
        count_(std::min<u64>(count, sysconf(_SC_PHYS_PAGES) / 4 * getpagesize() / records.bytes())),
        memory_(std::make_unique_for_overwrite<i32[]>(count_ * samples_)) {
    constexpr u64 threads = 8;
    on_threads(threads, [&](u64 part) {
      for (u64 i = count_ * part / threads; i < count_ * (part + 1) / threads; ++i) {
        records.write(i, &memory_[i * samples_]);
      }
    });
  }

  u64 number(u64 i) const { return i % count_; }
  std::span<const i32> record(u64 i) const { return {&memory_[number(i) * samples_], samples_}; }

 private:
  u64 samples_;
  u64 count_;
  std::unique_ptr<i32[]> memory_;
};

// 16 GB by default.
u32 records_in_file(const Request& request) { return divide_up(request.records * 2, 3U); }

Measurement pushed(const DaqRecords& records, const Pageable& input, u64 count) {
  const double before = resident_mb();
  Run run(peak_finder(records));
  const Writer<i32> writer = run.writer<i32>("in");
  double after = 0;
  const auto produce = [&] {
    for (u64 i = 0; i < count; ++i) {
      if (writer.push(input.record(i), {.tag = input.number(i)}) != Status::ok) return;
    }
    after = resident_mb();
  };
  const Clock::time_point start = Clock::now();
  Clock::time_point end;
  stream(run, records, writer, produce,
         [&](const Result<Peak>& /*result*/) { end = Clock::now(); });
  Measurement measurement = from_throughput(count, records.bytes(), end - start);
  measurement.memory_mb = after - before;
  return measurement;
}

// Threads copy whole records into a ring that nobody reads, and never wait for one another: the
// faster of plain and streamed stores.
Measurement copied(const DaqRecords& records, const Pageable& input, u64 count) {
  const Run run(peak_finder(records, "host"));
  const u64 threads = std::thread::hardware_concurrency();
  const u64 slots = std::min<u64>(count, 1024);
  auto* ring = reinterpret_cast<i32*>(run.buffers("in").allocate(slots * records.bytes()).data());
  const auto time = [&](auto copy) {
    const Clock::time_point start = Clock::now();
    on_threads(threads, [&](u64 thread) {
      for (u64 i = 0; i < count; ++i) {
        if (i % slots % threads != thread) continue;
        copy(ring + i % slots * records.samples(), input.record(i).data(), records.samples());
      }
      finish_dma();
    });
    return Clock::now() - start;
  };
  const Duration plain = time([](i32* to, const i32* from, u64 n) { std::copy_n(from, n, to); });
  return from_throughput(count, records.bytes(), std::min(plain, time(copy_as_dma<i32>)));
}

// The records already lie in the memory of what searches them.
Measurement searched(const DaqRecords& records, const Pageable& input, u64 count, bool on_gpu) {
  Run run(peak_finder(records, on_gpu ? "gpu" : "host"));
  const Buffers buffers = run.buffers("in");
  const std::span memory = buffers.allocate(rotation * records.bytes());
  const auto place = [&](u64 i) { return memory.subspan(i * records.bytes(), records.bytes()); };
  for (u64 i = 0; i < rotation; ++i) {
    if (!on_gpu) std::memcpy(place(i).data(), input.record(i).data(), records.bytes());
    if constexpr (has_baselines) {
      if (on_gpu) copy_to_card(place(i).data(), input.record(i).data(), records.bytes());
    }
  }
  const auto produce = [&] {
    for (u64 i = 0; i < count;) {
      const Buffer buffer{.memory = place(i % rotation), .metadata = {input.number(i % rotation)}};
      const Status status = buffers.submit(buffer, Duration::zero());
      if (status == Status::ok) {
        ++i;
      } else if (status != Status::full || !buffers.reclaim()) {
        return;
      }
    }
  };
  const Clock::time_point start = Clock::now();
  Clock::time_point end;
  stream(run, records, buffers, produce,
         [&](const Result<Peak>& /*result*/) { end = Clock::now(); });
  return from_throughput(count, records.bytes(), end - start);
}

}  // namespace

std::vector<Variant> file(const Request& request, bool on_gpu) {
  const auto records = whole_records();
  const u32 count = records_in_file(request);
  const auto input = std::make_shared<Pageable>(*records, count);
  const auto slowest = std::make_shared<Measurement>();
  std::vector<Variant> variants{{"headrace", [=] { return pushed(*records, *input, count); }}};
  const auto add_step = [&](const char* name, const std::function<Measurement()>& measure) {
    variants.push_back({name, [=] {
                          const Measurement step = measure();
                          if (!slowest->gb_per_s || step.gb_per_s < slowest->gb_per_s)
                            *slowest = step;
                          return step;
                        }});
  };
  add_step("copy", [=] { return copied(*records, *input, count); });
  if constexpr (has_baselines) {
    if (on_gpu) add_step("transfer", [=] { return link_floor(records->bytes(), count); });
  } else if (on_gpu) {
    return variants;
  }
  add_step("work", [=] { return searched(*records, *input, count, on_gpu); });
  variants.push_back({"floor", [=] { return *slowest; }});
  return variants;
}

// Shows that memory stays flat. It reads the same records ten times.
std::vector<Variant> file_10x(const Request& request, bool /*on_gpu*/) {
  return {{"headrace", [count = records_in_file(request)] {
             const auto records = whole_records();
             return pushed(*records, Pageable(*records, count), u64{10} * count);
           }}};
}

}  // namespace headrace::bench
