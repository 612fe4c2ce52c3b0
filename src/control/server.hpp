// Answers a named run's clients, one at a time, on a thread that sleeps between requests. A new
// pipeline takes seconds to compile, and so gets a thread of its own.
#pragma once

#include <memory>
#include <string>

#include "base/background_thread.hpp"
#include "run/runner.hpp"

namespace headrace::detail {

class ControlServer {
 public:
  // These need the catalogue of nodes, which lies above this folder.
  struct Rewirer {
    u64 (*rewire)(Runner& runner, const Graph& graph, Duration timeout);
    Rewiring (*preview)(const Runner& runner, const Graph& graph);
  };

  // Takes the name. Clients wait until `start`. Throws `InputError` if the name is bad or in use.
  explicit ControlServer(const std::string& name);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  // Stops the run, which a request that is stuck would otherwise keep going.
  ~ControlServer();

  void start(std::shared_ptr<Runner> runner, Rewirer rewirer);
  // Any thread may call it.
  void release_name();

 private:
  class SharedState;

  std::shared_ptr<SharedState> shared_;
  BackgroundThread thread_;
};

}  // namespace headrace::detail
