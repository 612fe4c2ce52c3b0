#include "run/monitor.hpp"

#include <headrace/error.hpp>
#include <optional>
#include <thread>

#include "base/background_thread.hpp"
#include "run/stage_log_reader.hpp"

namespace headrace::detail {

void Watcher::operator()() const noexcept try {
  using namespace std::chrono_literals;
  std::optional<Clock::time_point> due;
  // Uneven naps keep the looks out of step with any source's period.
  constexpr i64 stride_us = 617;
  i64 extra_us = 0;
  for (bool is_last_round = false; !is_last_round; extra_us = (extra_us + stride_us) % 1000) {
    if (!fate->halted) std::this_thread::sleep_for(500us + extra_us * 1us);
    is_last_round = fate->halted;
    timesheet->look();
    watchdog->look();
    for (const auto& [role, source] : books.sources) source->seal();
    tell_links();
    read_lines(*rig, log);
    if (due) {
      if (Clock::now() >= *due) fate->failed = true;
      continue;
    }
    if (const std::optional<std::string> failure = read_failure(*rig)) {
      fate->report(std::make_exception_ptr(Error(*failure)));
      fate->faulted = true;
    }
    if (fate->faulted) due = deadline_after(default_stop_timeout);
  }
  if (due) fate->failed = true;
} catch (...) {
  fate->fail(std::current_exception());
}

}  // namespace headrace::detail
