// The options that a run starts with.
#pragma once

#include <cstdint>
#include <functional>
#include <headrace/status.hpp>
#include <string>
#include <vector>

namespace headrace {

// `automatic` takes CUDA if that is present, and otherwise the CPU. One that is asked for by name
// never falls back.
enum class Backend : std::uint8_t { automatic, cuda, cpu, opencl };

// `launch` runs the same stages with one launch for each record, for profilers and debuggers. It
// makes no difference on the CPU. OpenCL is `resident` only where the device allows that.
enum class Mode : std::uint8_t { resident, launch };

struct RunOptions {
  Backend backend = Backend::automatic;
  Mode mode = Mode::resident;
  // How long one launch of the resident kernel lasts: at least 100 us, or `forever`. Calls such as
  // `cudaFree` elsewhere in the process wait for up to three leases.
  Duration lease = std::chrono::milliseconds(20);
  // The most multiprocessors, or CPU threads, that the run may take. 0 allows half of the GPU, or
  // all cores but two. A matrix may then take 15/16 of the GPU, if that keeps it on chip.
  std::uint32_t budget = 0;
  // Which GPU, as CUDA numbers them. For OpenCL, GPUs come before other devices.
  std::uint32_t device = 0;
  // Whether the planner may give neighbouring stages to one team. A connection can say otherwise.
  bool fuse = true;
  // A result that is taken later than this after its record's timestamp is flagged and counted.
  Duration deadline = forever;
  // One for each of the run's spinning threads: its CPU stages', the one that talks to other
  // processes, its sinks', then its sources'. Those past the list's end are not pinned.
  std::vector<std::uint32_t> cores = {};
  // Lets the same user's other processes watch the run and set its parameters: see `RemoteRun`.
  std::string name = {};
  // Keeps the first records and their results, for `Run::report` to draw.
  bool report = false;
  // Gets each line that a node logs, on a thread of the run's. By default, standard error does.
  std::function<void(const std::string& line)> log = {};
  // Which of the pipeline's processes this is. By default the rank under `mpirun` says, and without
  // one this process runs every node.
  std::string process = {};
  // How long to wait for the other processes to appear, and how long one may then stay silent.
  Duration connect_timeout = std::chrono::seconds(60);
  Duration peer_timeout = std::chrono::seconds(5);
  // A user's stage that stays in one record for this long fails the run, as does a deadlock. Other
  // stalls are logged. At least 200 ms, or `forever`.
  Duration stall_timeout = std::chrono::seconds(5);
  // A source that is silent for this long fails the run, once its records are answered.
  Duration idle_timeout = forever;
};

}  // namespace headrace
