#include "bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "report.hpp"
#include "workloads.hpp"

namespace headrace::bench {
namespace {

struct Workload {
  std::string_view name;
  std::vector<Variant> (*variants)(const Request&, bool);
  bool is_default = true;
};

constexpr std::array<Workload, 16> workloads{{{"ping", ping},
                                              {"servo", servo},
                                              {"daq", daq},
                                              {"daq-full", daq_full},
                                              {"frame", frame},
                                              {"frame-1k", frame_1k},
                                              {"ao", ao},
                                              {"chain", chain_of_pings},
                                              {"iterate", iterate_1k},
                                              {"iterate-128", iterate_128},
                                              {"iterate-4k", iterate_4k},
                                              {"file", file},
                                              {"file-10x", file_10x, false},
                                              {"daq-opencl", daq_opencl, false},
                                              {"soak", soak, false},
                                              {"stop", stop, false}}};

const Workload& workload_named(const std::string& name) {
  const auto* found = std::ranges::find(workloads, name, &Workload::name);
  if (found != workloads.end()) return *found;
  throw InputError(fmt::format("\"{}\" is not a workload; give any of {}", name,
                               fmt::join(workload_names(), ", ")));
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(workloads.size());
  for (const Workload& workload : workloads) names.emplace_back(workload.name);
  return names;
}

Pipeline row(Settings input, const std::vector<Step>& steps) {
  Pipeline pipeline;
  Node last = pipeline.add("in", "input", std::move(input));
  for (u32 i = 0; i < steps.size(); ++i) {
    const Node next =
        pipeline.add(steps[i].type + std::to_string(i), steps[i].type, steps[i].settings);
    pipeline.connect(std::exchange(last, next).out, next.in);
  }
  pipeline.connect(last.out, pipeline.add("out", "output").in);
  return pipeline;
}

bool run(const Request& request) {
  std::vector<Workload> chosen;
  for (const std::string& name : request.workloads) chosen.push_back(workload_named(name));
  if (chosen.empty())
    std::ranges::copy_if(workloads, std::back_inserter(chosen), &Workload::is_default);
  const bool on_gpu =
      Run(row({{"dtype", "uint32"}, {"shape", 8}}, {{"add"}})).backend() == Backend::cuda;

  Report report(request.json, on_gpu);
  bool lost_none = true;
  for (const Workload& workload : chosen) {
    for (const Variant& variant : workload.variants(request, on_gpu)) {
      const Measurement measurement = variant.measure();
      report.add(workload.name, variant.name, measurement);
      lost_none &= measurement.lost == 0;
    }
  }
  report.finish();
  return lost_none;
}

}  // namespace headrace::bench
