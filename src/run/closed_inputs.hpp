// Tells whether the records of the inputs that a program has closed are still moving, so that they
// can be answered before its run is destroyed.
#pragma once

#include <mutex>
#include <set>

#include "run/host_counters.hpp"

namespace headrace::detail {

// Any thread may call `is_moving`.
class ClosedInputs {
 public:
  // Notes a role whose records the program writes or reads. Only while the run is set up.
  void add_users_end(u32 role) { users_ends_.insert(role); }

  // False once those records are answered, or have made no progress for `timeout`. Records that
  // wait for the program itself get only `default_stop_timeout`, since the program is the caller
  // and so cannot help them.
  bool is_moving(const PlanLayout& layout, const HostCounters& host_counters, Duration timeout);

 private:
  bool waits_for_program(const Plan& plan, const HostCounters& host_counters,
                         const RecordAccounting& accounting) const;

  std::set<u32> users_ends_;
  std::mutex mutex_;  // for the next two
  u64 steps_ = never;
  Clock::time_point last_step_;
};

}  // namespace headrace::detail
