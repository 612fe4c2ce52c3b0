// Turns the facts about a machine into the doctor's findings, each with its advice.
#include <cmath>

#include "base/text.hpp"
#include "tools/doctor/machine_facts.hpp"
#include "transport/udp/socket.hpp"

namespace headrace::detail {
namespace {

using namespace std::chrono_literals;
using enum Finding::Verdict;

std::string to_a_tenth(double number) { return number_text(std::round(number * 10) / 10); }

Finding of_gpu(const GpuFacts& gpu) {
  return {"GPU", good,
          gpu.name + ", compute capability " + to_a_tenth(gpu.architecture / 10.0) + ", " +
              counted(gpu.multiprocessors, "multiprocessor") + ", " + bytes_text(gpu.memory_bytes),
          "a run takes up to half of it; `budget` changes that, and `device` picks another GPU"};
}

Finding of_driver(const GpuFacts& gpu, const std::string& why_no_compiler) {
  const std::string text = (gpu.driver.empty() ? "" : gpu.driver + ", ") + "for CUDA " +
                           number_text(gpu.cuda_version / 1000) + "." +
                           number_text(gpu.cuda_version % 1000 / 10);
  if (!why_no_compiler.empty())
    return {"driver", warning, text + ", with no NVRTC", why_no_compiler};
  return {"driver", good, text + ", with NVRTC",
          "a plan's first run compiles its kernel; later runs find it in the cache"};
}

std::string text_of(GpuFacts::Link link) {
  return "PCIe " + number_text(link.generation) + " x" + number_text(link.lanes);
}

Finding of_link(const GpuFacts& gpu, double gb_per_s) {
  const auto [generation, lanes] = gpu.link;
  const std::string text = (generation != 0 && lanes != 0 ? text_of(gpu.link) + ", " : "") +
                           to_a_tenth(gb_per_s) + " GB/s from pinned memory";
  if (generation != 0 && lanes != 0 &&
      (generation < gpu.best_link.generation || lanes < gpu.best_link.lanes)) {
    return {"link", warning, text,
            "the card can do " + text_of(gpu.best_link) +
                "; check its slot, any riser, and the firmware's settings for PCIe"};
  }
  // A lane carries about 1 GB/s in generation 3, and twice as much in each later one.
  if (gb_per_s < 0.5 * lanes * std::exp2(double(generation) - 3)) {
    return {"link", warning, text,
            "that is under half of what the link carries; stop other traffic, and run on the "
            "GPU's own socket with numactl"};
  }
  return {"link", good, text, "keep your streams below that; only the ranges that are read count"};
}

Finding of_watchdog(const GpuFacts& gpu) {
  if (!gpu.has_watchdog) return {"watchdog", good, "none", "any `lease` is safe, even forever"};
  return {"watchdog", warning, "the driver ends kernels that run for seconds, as for a display",
          "no `lease` lasts over 250 ms here; for steady latency use a GPU with no display"};
}

Finding of_other_users(const GpuFacts& gpu) {
  const std::string memory = bytes_text(gpu.used_bytes) + " of its memory in use";
  if (gpu.is_under_mps) {
    return {"other users", warning, "MPS shares the card; " + memory,
            "a stage that faults or never returns makes the card's other programs fail too, and "
            "their faults end your runs; keep what must not fail on a card without MPS"};
  }
  const char* advice = "processes take turns on a GPU, which delays records by milliseconds; ";
  if (!gpu.other_processes) {
    return {"other users", good, "not known; " + memory,
            advice + std::string("nvidia-smi on the host lists them")};
  }
  if (*gpu.other_processes == 0) {
    return {"other users", good, "none; " + memory, advice + std::string("keep others off it")};
  }
  return {"other users", warning, number_text(*gpu.other_processes) + "; " + memory,
          advice + std::string("stop those that nvidia-smi lists, or pick another `device`")};
}

Finding of_opencl(const opencl::DeviceFacts& device, u64 number) {
  const std::string topic = "device " + number_text(number);
  const std::string text = device.name + ", " + counted(device.compute_units, "compute unit");
  if (!device.has_float64) {
    return {topic, warning, text + ", no float64", "it cannot run peaks; pick another `device`"};
  }
  if (device.is_cpu) {
    return {topic, good, text, "it is a CPU, on which the cpu back end is quicker"};
  }
  return {topic, good, text, "`device` picks it by this number"};
}

Finding of_locking(std::optional<u64> bytes) {
  const std::string text = bytes ? "up to " + bytes_text(*bytes) : "no limit";
  if (!bytes || *bytes >= u64{1} << 30) {
    return {"locked memory", good, text, "a program can call mlockall, to rule out page faults"};
  }
  return {"locked memory", warning, text,
          "mlockall and a board's or an RDMA driver may need more; use ulimit -l unlimited, or "
          "LimitMEMLOCK=infinity in a systemd unit"};
}

Finding of_socket_buffer(u64 bytes) {
  const std::string text = bytes_text(bytes) + " for each socket";
  if (bytes >= udp::wanted_buffer_bytes) {
    return {"UDP buffer", good, text, "it holds a udp node's packets while its thread is held up"};
  }
  return {"UDP buffer", warning, text,
          "a fast stream into a udp node may lose packets; use sudo sysctl -w net.core.rmem_max=" +
              number_text(udp::wanted_buffer_bytes) + ", and keep it in /etc/sysctl.d"};
}

Finding of_cores(u32 cores) {
  if (cores >= 4) {
    return {"cores", good, number_text(cores),
            "`cores` pins the spinning threads, for a shorter tail"};
  }
  return {"cores", warning, number_text(cores),
          "each source, sink and CPU stage wants a core to spin on; allow 4 or more"};
}

Finding of_trip(const MachineFacts& facts) {
  if (!facts.why_no_trip.empty()) {
    return {"round trip", failure, facts.why_no_trip,
            "mend the warnings above, or set `backend` to cpu"};
  }
  const auto us = [](Duration time) { return to_a_tenth(double(time.count()) / 1000) + " us"; };
  const std::string text = "p50 " + us(facts.trip.p50) + ", p99 " + us(facts.trip.p99) + ", max " +
                           us(facts.trip.max) + " for 32 B on " + facts.backend;
  if (facts.opencl) {
    return {"round trip", good, text,
            "a window of launches takes tens of microseconds; records that come faster share one"};
  }
  if (facts.trip.p50 > 6us) {
    return {"round trip", warning, text,
            facts.trip_on_gpu
                ? "about 3 us is usual; free the GPU and a core, and run on the GPU's "
                  "own socket with numactl"
                : "threads are waiting for cores; stop other work"};
  }
  if (facts.trip.p99 > 20us) {
    return {"round trip", warning, text,
            "the tail is long; stop other work, and pin threads to idle `cores`"};
  }
  return {"round trip", good, text,
          "no pipeline answers sooner here; headrace bench times real work"};
}

}  // namespace

std::vector<Finding> findings_of(const MachineFacts& facts) {
  std::vector<Finding> findings;
  if (facts.opencl) {
    for (const auto& device : *facts.opencl) findings.push_back(of_opencl(device, findings.size()));
    if (findings.empty()) {
      findings.push_back({"OpenCL", warning, "no device",
                          "install the loader, libOpenCL.so.1, and the card's OpenCL driver"});
    }
  } else if (facts.gpu) {
    const GpuFacts& gpu = *facts.gpu;
    findings = {of_gpu(gpu), of_driver(gpu, facts.why_no_compiler),
                of_link(gpu, facts.link_gb_per_s), of_watchdog(gpu), of_other_users(gpu)};
  } else {
    findings.push_back({"GPU", warning, "none: " + facts.why_no_gpu,
                        "stages run on the CPU; a GPU needs NVIDIA's driver, and a container must "
                        "be given the device; for another maker's, set `backend` to opencl"});
  }
  findings.insert(findings.end(),
                  {of_locking(facts.locked_bytes), of_socket_buffer(facts.socket_buffer_bytes),
                   of_cores(facts.cores), of_trip(facts)});
  return findings;
}

}  // namespace headrace::detail
