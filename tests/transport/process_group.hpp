// Pipelines over the processes "front", "left" and "right", which threads stand for.
#pragma once

#include <future>

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {

// Declares the processes that the nodes name, at free ports of loopback. A node that names none
// runs in the front.
Pipeline spread(std::vector<NodeText> nodes, const std::vector<PathText>& paths);

// The front, which the test drives, and the other processes, which run until the stream ends.
class ProcessGroup {
 public:
  ProcessGroup(const Pipeline& pipeline, const RunOptions& options);

  const Run& run_of(const std::string& process) const;
  // Once the front has stopped. Throws what a process has thrown.
  Counters counters_of(const std::string& process) { return others_.at(process).counters.get(); }

 private:
  struct Member {
    std::shared_future<std::shared_ptr<Run>> run;
    std::future<Counters> counters;
  };

  static std::map<std::string, Member> start_others(const Pipeline& pipeline,
                                                    const RunOptions& options);

  std::map<std::string, Member> others_;

 public:
  GraphHarness front;
};

// Keeps UCX on loopback, and the key in a temporary folder.
void set_up_links();

class OverProcesses : public OnEveryBackend {
 protected:
  void SetUp() override {
    OnEveryBackend::SetUp();
    set_up_links();
  }

  // Three grids then fit one card.
  static RunOptions shared_machine() {
    return {.backend = GetParam().backend, .lease = 2ms, .budget = on_gpu() ? 40U : 0U};
  }
};

}  // namespace headrace::test
