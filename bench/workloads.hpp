// Declares each workload, and the helpers with which they build and time a pipeline.
#pragma once

#include <functional>
#include <headrace/headrace.hpp>
#include <string>
#include <vector>

#include "bench.hpp"
#include "measure.hpp"

namespace headrace::bench {

struct Variant {
  std::string name;
  std::function<Measurement()> measure;
};

// Each lists the variant `headrace` first, and baselines that need a GPU only where there is one.
std::vector<Variant> ping(const Request& request, bool on_gpu);
std::vector<Variant> chain_of_pings(const Request& request, bool on_gpu);
std::vector<Variant> daq(const Request& request, bool on_gpu);
std::vector<Variant> daq_opencl(const Request& request, bool on_gpu);
std::vector<Variant> soak(const Request& request, bool on_gpu);
std::vector<Variant> soak_loop(const Request& request, bool on_gpu);
std::vector<Variant> rewire(const Request& request, bool on_gpu);
std::vector<Variant> udp(const Request& request, bool on_gpu);
std::vector<Variant> stop(const Request& request, bool on_gpu);
std::vector<Variant> daq_full(const Request& request, bool on_gpu);
std::vector<Variant> sweep_centre(const Request& request, bool on_gpu);
std::vector<Variant> sweep_small(const Request& request, bool on_gpu);
std::vector<Variant> sweep_large(const Request& request, bool on_gpu);
std::vector<Variant> sweep_sparse(const Request& request, bool on_gpu);
std::vector<Variant> sweep_dense(const Request& request, bool on_gpu);
std::vector<Variant> file(const Request& request, bool on_gpu);
std::vector<Variant> iterate_128(const Request& request, bool on_gpu);
std::vector<Variant> iterate_1k(const Request& request, bool on_gpu);
std::vector<Variant> iterate_4k(const Request& request, bool on_gpu);
std::vector<Variant> file_10x(const Request& request, bool on_gpu);
std::vector<Variant> servo(const Request& request, bool on_gpu);
std::vector<Variant> frame(const Request& request, bool on_gpu);
std::vector<Variant> frame_1k(const Request& request, bool on_gpu);
std::vector<Variant> ao(const Request& request, bool on_gpu);
std::vector<Variant> ao_large(const Request& request, bool on_gpu);
std::vector<Variant> atoms(const Request& request, bool on_gpu);
std::vector<Variant> spectrum(const Request& request, bool on_gpu);
std::vector<Variant> spectra_full(const Request& request, bool on_gpu);
std::vector<Variant> launched(const Request& request, bool on_gpu);
std::vector<Variant> net_control(const Request& request, bool on_gpu);
std::vector<Variant> net_deep(const Request& request, bool on_gpu);
std::vector<Variant> net_readout(const Request& request, bool on_gpu);
std::vector<Variant> net_recurrent(const Request& request, bool on_gpu);
std::vector<Variant> net_conv(const Request& request, bool on_gpu);
std::vector<Variant> own_network(const Request& request, bool on_gpu);
std::vector<Variant> exchange(const Request& request, bool on_gpu);
std::vector<Variant> tap(const Request& request, bool on_gpu);
std::vector<Variant> set(const Request& request, bool on_gpu);

// Times the workload `servo`, with whatever `extend` adds to its pipeline.
Measurement time_servo(u32 count, const std::function<void(Pipeline&)>& extend);

struct Step {
  std::string type;
  Settings settings = {};
};

// The node "in", the steps and the node "out", in a row.
Pipeline row(Settings input, const std::vector<Step>& steps);

// For a baseline that takes a millisecond a record.
inline u32 fewer(u32 count) { return std::max(count / 100, 100U); }

// One record at a time. `fill(i, samples, writer)` is not timed; copying the result out is.
template <class Sample, class Found, class Fill, class IsRight>
Measurement time_slots(const Pipeline& pipeline, const RunOptions& options, u32 count, Fill fill,
                       IsRight is_right) {
  const Run run(pipeline, options);
  const Writer<Sample> writer = run.writer<Sample>("in");
  const Reader<Found> reader = run.reader<Found>("out");
  std::vector<Found> found;
  return time_trips(
      count,
      [&](u32 i) {
        const Slot<Sample> slot = writer.claim(wait_limit);
        require(bool(slot), "the ring has no room");
        fill(i, slot.samples.data(), writer);
      },
      [&](u32 /*i*/, Clock::time_point start) {
        require(writer.publish({.timestamp = start}) == Status::ok, "a record was refused");
        const Result<Found> result = reader.take(wait_limit);
        found.assign(result.values.begin(), result.values.end());
      },
      [&](u32 i) { return is_right(i, found); });
}

inline const RunOptions one_core{.backend = Backend::cpu, .budget = 1};
inline const RunOptions all_cores{.backend = Backend::cpu};

}  // namespace headrace::bench
