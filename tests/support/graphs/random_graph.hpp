// The graphs that write_cases.py makes up, with NumPy's results.
#pragma once

#include "graph_harness.hpp"

namespace headrace::test {

struct RandomGraph {
  std::string text;
  std::vector<NodeText> nodes;
  std::vector<PathText> paths;
  std::map<std::string, Records> sources;
  std::map<std::string, Answers> sinks;  // each with a count and a checksum for its values

  // Feeds the run's sources, compares what its sinks give, and stops it.
  void expect_numpys_results(GraphHarness& harness) const;
};

// A GPU compiles a kernel for each, and a sanitizer is as slow, so they take only the first few.
std::vector<RandomGraph> random_graphs(bool on_gpu);

}  // namespace headrace::test
