// `diagnose`: queries the GPU, and times its PCIe link and a round trip.
#include "tools/doctor/machine_facts.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <headrace/run.hpp>

#include "backend/backend_selection.hpp"
#include "transport/udp/socket.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

// The best rate of a copy from pinned memory to the GPU, in GB/s.
double time_link(const Executor& gpu) {
  constexpr u64 bytes = u64{64} << 20;
  const std::shared_ptr<const TeamMemory> gpu_memory = gpu.team_memory();
  const Memory host = gpu.allocate_host(bytes);
  const Memory on_gpu = gpu_memory->allocate(bytes);
  // An idle link has slowed down to save power, and takes some copies to wake.
  Duration best = forever;
  for (const Clock::time_point end = Clock::now() + 300ms; Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    gpu_memory->write(on_gpu.get(), host.get(), bytes);
    best = std::min<Duration>(best, Clock::now() - start);
  }
  return double(bytes) / double(best.count());
}

void examine_gpu(RunOptions options, MachineFacts& facts) {
  options.backend = Backend::cuda;
  try {
    const Executors executors = open_executors(options, false);
    if (executors.gpus.empty()) throw Error("the CPU stands in, since HEADRACE_PRECOMPILE is set");
    facts.link_gb_per_s = time_link(executors.main());
    facts.gpu = executors.main().gpu_facts();
    open_executors(options, true);
  } catch (const InputError&) {
    throw;
  } catch (const BackendAbsent& absent) {
    (facts.gpu ? facts.why_no_compiler : facts.why_no_gpu) = absent.reason.what();
  } catch (const Error& error) {
    facts.why_no_gpu = error.what();
  }
}

void time_trips(const RunOptions& options, MachineFacts& facts) try {
  std::array<u32, 8> record{};
  Pipeline pipeline;
  const Node in = pipeline.add("in", "input", {{"dtype", "uint32"}, {"shape", record.size()}});
  const Node add = pipeline.add("add", "add");
  pipeline.connect(in.out, add.in);
  pipeline.connect(add.out, pipeline.add("out", "output").in);
  Run run(pipeline, options);
  facts.backend = run.description();
  facts.trip_on_gpu = run.backend() == Backend::cuda;
  const Writer<u32> writer = run.writer<u32>("in");
  const Reader<u32> reader = run.reader<u32>("out");
  for (const Clock::time_point end = Clock::now() + 500ms; Clock::now() < end; ++record[0]) {
    const Status pushed = writer.push(record, {.timestamp = Clock::now()}, 5s);
    const Result<u32> result = reader.take(pushed == Status::ok ? 5s : 0s);
    if (result && result.values[0] == record[0] + 1) continue;
    run.stop();
    throw Error(result ? "an answer was wrong" : "no answer came within 5 s");
  }
  facts.trip = run.counters().latency;
} catch (const InputError&) {
  throw;
} catch (const Error& error) {
  facts.why_no_trip = error.what();
}

}  // namespace
}  // namespace headrace::detail

std::vector<headrace::Finding> headrace::diagnose(const RunOptions& options) {
  detail::MachineFacts facts;
  if (options.backend == Backend::opencl) {
    facts.opencl = detail::opencl::Device::list();
  } else {
    detail::examine_gpu(options, facts);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    facts.locked_bytes = limit.rlim_cur;
  }
  facts.socket_buffer_bytes = detail::udp::granted_buffer_bytes();
  facts.cores = detail::open_executors({.backend = Backend::cpu}).main().processors();
  detail::time_trips(options, facts);
  return findings_of(facts);
}
