// Polls the library for compilers at work, and rewrites one line of the terminal.
#include "compile_progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <condition_variable>
#include <headrace/run.hpp>
#include <mutex>

#include "commands.hpp"

namespace headrace::cli {

std::jthread show_compile_progress() {
  if (isatty(STDERR_FILENO) == 0) return {};
  return std::jthread([](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds tick(100);
    std::mutex mutex;
    std::unique_lock lock(mutex);
    int ticks = 0;
    for (bool goes_on = true; goes_on;) {
      std::condition_variable_any().wait_for(lock, stop, tick, [] { return false; });
      goes_on = !stop.stop_requested();
      // The cursor goes back to the start, so that any other text replaces the line.
      if (goes_on && is_compiling()) {
        show_progress(fmt::format("\x1b[Kcompiling, once: {:.1f} s\r", ++ticks / 10.0));
      } else if (std::exchange(ticks, 0) != 0) {
        print_to_stderr("\x1b[K");
      }
    }
  });
}

}  // namespace headrace::cli
