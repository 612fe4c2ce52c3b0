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

constexpr std::array<Workload, 38> workloads{{{"ping", ping},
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
                                              {"net-control", net_control, true, "networks"},
                                              {"net-deep", net_deep, true, "networks"},
                                              {"net-readout", net_readout, true, "networks"},
                                              {"net-recurrent", net_recurrent, true, "networks"},
                                              {"net-conv", net_conv, true, "networks"},
                                              {"spectrum", spectrum},
                                              {"spectra-full", spectra_full},
                                              {"launched", launched},
                                              {"atoms", atoms},
                                              {"ao-large", ao_large, false},
                                              {"file-10x", file_10x, false},
                                              {"net", own_network, false},
                                              {"daq-opencl", daq_opencl, false},
                                              {"udp", udp, false},
                                              {"soak", soak, false},
                                              {"soak-loop", soak_loop, false},
                                              {"rewire", rewire, false},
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

void check_network_flags(const Request& request, const std::vector<Workload>& chosen) {
  const bool times_model = std::ranges::count(chosen, "net", &Workload::name) != 0;
  if (times_model && request.model.empty())
    throw InputError("the workload net needs a `model`; give an ONNX file");
  if (!times_model && !(request.model + request.state + request.shape).empty())
    throw InputError("`model`, `state` and `shape` are for the workload net; name it");
  if (!request.on_one_core && request.save_folder.empty()) return;
  for (const Workload& workload : chosen) {
    if (workload.name.starts_with("net") || (workload.name == "udp" && request.save_folder.empty()))
      continue;
    throw InputError(fmt::format(
        "`backend` and `save` are for networks, and not for {}; name only those", workload.name));
  }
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
  check_network_flags(request, chosen);
  const bool on_gpu =
      !request.on_one_core &&
      Run(row({{"dtype", "uint32"}, {"shape", 8}}, {{"add"}})).backend() == Backend::cuda;

  Report report(request.json, on_gpu);
  bool lost_none = true;
  bool has_measured = false;
  for (const Workload& workload : chosen) {
    for (const Variant& variant : workload.variants(request, on_gpu)) {
      if (!request.variants.empty() && std::ranges::count(request.variants, variant.name) == 0)
        continue;
      has_measured = true;
      const Measurement measurement = variant.measure();
      report.add(workload.name, variant.name, measurement);
      lost_none &= measurement.lost == 0;
    }
  }
  if (!has_measured && !request.variants.empty()) {
    throw InputError(
        fmt::format("these workloads have no variant \"{}\" on this machine; leave out `variants`",
                    fmt::join(request.variants, ",")));
  }
  report.finish();
  return lost_none;
}

}  // namespace headrace::bench
