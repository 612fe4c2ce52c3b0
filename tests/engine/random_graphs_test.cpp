// Runs the graphs that write_cases.py makes up, and compares their results with NumPy's.
#include "support/graphs/random_graph.hpp"

namespace headrace::test {
namespace {

class RandomGraphs : public InEveryMode {
 protected:
  static void expect_numpys_results(bool fuse) {
    RunOptions chosen = options(fuse);
    // Rings and teams of every size then fit.
    if (on_gpu()) chosen.budget = 128;
    for (const RandomGraph& random : random_graphs(on_gpu())) {
      SCOPED_TRACE(random.text);
      GraphHarness harness(graph(random.nodes, random.paths), chosen);
      random.expect_numpys_results(harness);
    }
  }
};
HEADRACE_IN_EVERY_MODE(RandomGraphs);

TEST_P(RandomGraphs, match_numpy_when_fused) { expect_numpys_results(true); }
TEST_P(RandomGraphs, match_numpy_when_not_fused) { expect_numpys_results(false); }

}  // namespace
}  // namespace headrace::test
