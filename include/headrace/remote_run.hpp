// Watches and changes a named run from another process.
#pragma once

#include <cstdint>
#include <headrace/pipeline.hpp>
#include <headrace/rewiring.hpp>
#include <map>
#include <string>
#include <vector>

namespace headrace {

// A run that has a `RunOptions::name`, in any process of this user's. Each call reaches whichever
// run has the name then. It throws `InputError` if none has, and `Error` after 10 s without answer.
class RemoteRun {
 public:
  explicit RemoteRun(std::string name);

  // `to_json` of its counters.
  std::string counters_json() const;
  // These two are as `Run`'s, but this process reads any file that a setting names. A relative path
  // starts here, or else where the run's own do.
  std::string description() const;
  std::uint64_t set(const std::map<std::string, Settings>& settings_by_node) const;
  // These are as `Run`'s too, and wait for up to 10 minutes. The run reads the pipeline's files.
  std::uint64_t rewire(const Pipeline& pipeline) const;
  Rewiring preview_rewire(const Pipeline& pipeline) const;

 private:
  std::string name_;
};

// Of this user's runs, in order.
std::vector<std::string> run_names();

}  // namespace headrace
