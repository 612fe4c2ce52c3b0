// Starts the threads that stand for the other processes, and keeps their links on loopback.
#include "process_group.hpp"

#include <cstdlib>
#include <filesystem>

#include "api/assemble.hpp"
#include "free_address.hpp"

namespace headrace::test {
namespace {

RunOptions as(const std::string& process, RunOptions options) {
  options.process = process;
  options.connect_timeout = options.peer_timeout = wait_limit;
  options.log = [](const std::string& /*line*/) {};
  return options;
}

Counters run_to_the_end(const std::shared_future<std::shared_ptr<Run>>& started) {
  Run& run = *started.get();
  EXPECT_TRUE(run.wait(4 * wait_limit));
  run.stop();
  return run.counters();
}

struct KeyFolder {
  KeyFolder() { EXPECT_NE(mkdtemp(path.data()), nullptr); }
  KeyFolder(const KeyFolder&) = delete;
  KeyFolder& operator=(const KeyFolder&) = delete;
  ~KeyFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }

  std::string path = testing::TempDir() + "headrace-key-XXXXXX";
};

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

std::map<std::string, ProcessGroup::Member> ProcessGroup::start_others(const Pipeline& pipeline,
                                                                       const RunOptions& options) {
  std::map<std::string, Member> others;
  for (const detail::Graph::Process& process : detail::GraphAccess::of(pipeline).processes) {
    if (process.name == "front") continue;
    Member& member = others[process.name];
    member.run = std::async(std::launch::async, [pipeline, own = as(process.name, options)] {
      return std::make_shared<Run>(pipeline, own);
    });
    member.counters = std::async(std::launch::async, run_to_the_end, member.run);
  }
  return others;
}

const Run& ProcessGroup::run_of(const std::string& process) const {
  return process == "front" ? front.run : *others_.at(process).run.get();
}

ProcessGroup::ProcessGroup(const Pipeline& pipeline, const RunOptions& options)
    : others_(start_others(pipeline, options)), front(pipeline, as("front", options)) {}

void set_up_links() {
  static const KeyFolder folder;
  setenv("HEADRACE_KEY_FILE", (folder.path + "/key").c_str(), 1);
  setenv("UCX_NET_DEVICES", "lo", 1);
  setenv("UCX_TLS", "tcp,sm,self", 0);
  // UCX and a sanitizer would both hook the calls that map memory.
  if (is_sanitized()) setenv("UCX_MEM_EVENTS", "n", 1);
}

}  // namespace headrace::test
