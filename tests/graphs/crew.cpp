#include "crew.hpp"

#include <cstdlib>

#include "api/assemble.hpp"
#include "free_address.hpp"

namespace headrace::test {
namespace {

RunOptions as(const std::string& process, RunOptions options) {
  options.process = process;
  options.connect_timeout = options.peer_timeout = patience;
  options.log = [](const std::string& /*line*/) {};
  return options;
}

Counters run_to_the_end(const Pipeline& pipeline, const RunOptions& options) {
  Run run(pipeline, options);
  EXPECT_TRUE(run.wait(4 * patience));
  run.stop();
  return run.counters();
}

auto start_others(const Pipeline& pipeline, const RunOptions& options) {
  std::map<std::string, std::future<Counters>> others;
  for (const detail::Graph::Process& process : detail::GraphAccess::of(pipeline).processes) {
    if (process.name == "front") continue;
    others[process.name] =
        std::async(std::launch::async, run_to_the_end, pipeline, as(process.name, options));
  }
  return others;
}

}  // namespace

Pipeline spread(std::vector<NodeText> nodes, const std::vector<PathText>& paths) {
  std::string named;
  for (NodeText& node : nodes)
    named += node.settings.emplace("process", "front").first->second.text();
  Pipeline pipeline = graph(nodes, paths);
  for (const char* process : {"front", "left", "right"}) {
    if (named.find(process) != std::string::npos)
      pipeline.add_process(process, bench::free_address());
  }
  return pipeline;
}

Crew::Crew(const Pipeline& pipeline, const RunOptions& options)
    : others_(start_others(pipeline, options)), front(pipeline, as("front", options)) {}

void set_up_links() {
  setenv("UCX_NET_DEVICES", "lo", 1);
  setenv("UCX_TLS", "tcp,sm,self", 0);
  // UCX and a sanitizer would both hook the calls that map memory.
  if (is_sanitized()) setenv("UCX_MEM_EVENTS", "n", 1);
}

}  // namespace headrace::test
