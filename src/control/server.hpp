// Answers a named run's callers, one at a time, on a thread that sleeps between them.
#pragma once

#include <memory>
#include <string>

#include "base/background_thread.hpp"
#include "run/runner.hpp"

namespace headrace::detail {

class ControlServer {
 public:
  // Takes the name. Callers wait until `attend`. Throws `InputError` if it is bad or in use.
  explicit ControlServer(const std::string& name);
  ControlServer(const ControlServer&) = delete;
  ControlServer& operator=(const ControlServer&) = delete;
  // Stops the run, which a request that is stuck would otherwise keep going.
  ~ControlServer();

  void attend(std::shared_ptr<Runner> runner);
  // Gives up the name. For any thread.
  void leave();

 private:
  class Desk;

  std::shared_ptr<Desk> desk_;
  BackgroundThread thread_;
};

}  // namespace headrace::detail
