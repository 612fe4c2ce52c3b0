// The standard workloads, beside their baselines. docs/reference/performance.md has the method.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace headrace::bench {

struct Request {
  std::vector<std::string> workloads;  // the default set, if empty
  std::vector<std::string> variants;   // all, if empty
  bool json = false;
  std::uint32_t records = 100'000;
  double seconds = 60;

  // For networks only.
  bool on_one_core = false;  // leaves the GPU alone
  std::string save_folder;
  // For the workload `net`. `shape` is that of any input whose size the model leaves free.
  std::string model;
  std::string state;
  std::string shape;
};

std::vector<std::string> workload_names();

// Prints the results. False if Headrace lost a record; throws `Error` at a wrong result.
bool run(const Request& request);

}  // namespace headrace::bench
