// The table of workloads, and the loop that measures each of their variants.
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
  std::string_view group = {};  // a name for this workload and its neighbours together
};

constexpr std::array<Workload, 24> workloads{{{"ping", ping},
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
                                              {"stop", stop, false},
                                              {"exchange", exchange, false},
                                              {"tap", tap, false},
                                              {"set", set, false},
                                              {"sweep-centre", sweep_centre, false, "sweep"},
                                              {"sweep-small", sweep_small, false, "sweep"},
                                              {"sweep-large", sweep_large, false, "sweep"},
                                              {"sweep-sparse", sweep_sparse, false, "sweep"},
                                              {"sweep-dense", sweep_dense, false, "sweep"}}};

std::vector<Workload> workloads_named(const std::string& name) {
  std::vector<Workload> found;
  std::ranges::copy_if(workloads, std::back_inserter(found), [&](const Workload& workload) {
    return name == workload.name || name == workload.group;
  });
  if (!found.empty() && !name.empty()) return found;
  throw InputError(fmt::format("\"{}\" is not a workload; give any of {}", name,
                               fmt::join(workload_names(), ", ")));
}

}  // namespace

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  std::string_view group;
  for (const Workload& workload : workloads) {
    if (std::exchange(group, workload.group) != workload.group && !group.empty())
      names.emplace_back(group);
    names.emplace_back(workload.name);
  }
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
  for (const std::string& name : request.workloads) {
    std::ranges::copy(workloads_named(name), std::back_inserter(chosen));
  }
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
