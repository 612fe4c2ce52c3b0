// Forks a process for each side of a measurement, and collects the result.
#include "forks.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace headrace::bench {

// The parent has no threads, and has not started UCX.
Measurement in_processes(unsigned count, const char* transports,
                         const std::function<Measurement(unsigned)>& side) {
  const auto measurement = make_fork_shared<Measurement>();
  for (unsigned number = 0; number < count; ++number) {
    const pid_t child = fork();
    require(child >= 0, "no process can be started");
    if (child != 0) continue;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv("UCX_NET_DEVICES", "lo", 1);
    setenv("UCX_TLS", transports, 1);
    try {
      const Measurement own = side(number);
      if (number == 0) *measurement = own;
    } catch (const std::exception& error) {
      std::fputs((error.what() + std::string("\n")).c_str(), stderr);
      _exit(1);
    }
    _exit(0);
  }
  for (int status = 0; wait(&status) > 0;) require(status == 0, "one of its processes has failed");
  return *measurement;
}

}  // namespace headrace::bench
