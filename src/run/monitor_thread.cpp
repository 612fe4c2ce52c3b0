// The monitor thread's loop.
#include "run/monitor_thread.hpp"

#include <headrace/error.hpp>
#include <optional>
#include <thread>

#include "base/background_thread.hpp"
#include "run/stage_log_reader.hpp"

namespace headrace::detail {

void Monitor::operator()() const noexcept try {
  using namespace std::chrono_literals;
  std::optional<Clock::time_point> due;
  std::vector<PlanAddresses::BranchLog> without_failure = layout->addresses.stage_logs;
  // Sleeps of uneven length keep the samples out of step with any source's period.
  constexpr i64 stride_us = 617;
  i64 extra_us = 0;
  const auto is_over = [&] { return run_state->halted || layout->is_retired; };
  for (bool is_last_round = false; !is_last_round; extra_us = (extra_us + stride_us) % 1000) {
    if (!is_over()) std::this_thread::sleep_for(500us + extra_us * 1us);
    is_last_round = is_over();
    time_profile->sample();
    watchdog->check();
    each_round();
    for (const auto& [role, ring] : host_counters.sources) ring->send_end_marker();
    read_lines(*layout, log);
    std::erase_if(without_failure, [&](const PlanAddresses::BranchLog& each) {
      const std::optional<std::string> failure = read_failure(layout->plan, *each.view.stage_log);
      if (failure)
        host_counters.branches->fault(each.branch, std::make_exception_ptr(Error(*failure)));
      return failure.has_value();
    });
    host_counters.branches->end_faulted(is_last_round);
    if (!due && run_state->faulted) due = deadline_after(default_stop_timeout);
    if (due && Clock::now() >= *due) run_state->failed = true;
  }
  if (due && run_state->halted) run_state->failed = true;
} catch (...) {
  run_state->fail(std::current_exception());
}

}  // namespace headrace::detail
