#include "tools/doctor/machine_facts.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <headrace/run.hpp>

#include "backend/backend.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;

double time_link(const Executor& gpu) {
  constexpr u64 bytes = u64{64} << 20;
  const std::shared_ptr<const TeamMemory> space = gpu.space();
  const Memory host = gpu.allocate_shared(bytes);
  const Memory card = space->allocate(bytes);
  // An idle link has slowed down to save power, and takes some copies to wake.
  Duration best = forever;
  for (const Clock::time_point end = Clock::now() + 300ms; Clock::now() < end;) {
    const Clock::time_point start = Clock::now();
    space->write(card.get(), host.get(), bytes);
    best = std::min<Duration>(best, Clock::now() - start);
  }
  return double(bytes) / double(best.count());
}

void examine_gpu(RunOptions options, MachineFacts& seen) {
  options.backend = Backend::cuda;
  try {
    const Executors executors = open_executors(options, false);
    seen.link_gb_per_s = time_link(executors.main());
    seen.gpu = executors.main().survey();
    open_executors(options, true);
  } catch (const InputError&) {
    throw;
  } catch (const BackendAbsent& absent) {
    (seen.gpu ? seen.why_no_compiler : seen.why_no_gpu) = absent.reason.what();
  } catch (const Error& error) {
    seen.why_no_gpu = error.what();
  }
}

void time_trips(const RunOptions& options, MachineFacts& seen) try {
  std::array<u32, 8> record{};
  Pipeline pipeline;
  const Node in = pipeline.add("in", "input", {{"dtype", "uint32"}, {"shape", record.size()}});
  const Node add = pipeline.add("add", "add");
  pipeline.connect(in.out, add.in);
  pipeline.connect(add.out, pipeline.add("out", "output").in);
  Run run(pipeline, options);
  seen.backend = run.description();
  seen.trip_on_gpu = run.backend() == Backend::cuda;
  const Writer<u32> writer = run.writer<u32>("in");
  const Reader<u32> reader = run.reader<u32>("out");
  for (const Clock::time_point end = Clock::now() + 500ms; Clock::now() < end; ++record[0]) {
    const Status pushed = writer.push(record, {.timestamp = Clock::now()}, 5s);
    const Result<u32> result = reader.take(pushed == Status::ok ? 5s : 0s);
    if (result && result.values[0] == record[0] + 1) continue;
    run.stop();
    throw Error(result ? "an answer was wrong" : "no answer came within 5 s");
  }
  seen.trip = run.counters().latency;
} catch (const InputError&) {
  throw;
} catch (const Error& error) {
  seen.why_no_trip = error.what();
}

}  // namespace
}  // namespace headrace::detail

std::vector<headrace::Finding> headrace::diagnose(const RunOptions& options) {
  detail::MachineFacts seen;
  if (options.backend == Backend::opencl) {
    seen.opencl = detail::opencl::Device::list();
  } else {
    detail::examine_gpu(options, seen);
  }
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    seen.locked_bytes = limit.rlim_cur;
  }
  seen.cores = detail::open_executors({.backend = Backend::cpu}).main().processors();
  detail::time_trips(options, seen);
  return findings_of(seen);
}
