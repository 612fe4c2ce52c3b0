// The records of the inputs that a program has closed, which are answered before its run is
// dropped.
#pragma once

#include <mutex>
#include <set>

#include "run/host_counters.hpp"

namespace headrace::detail {

// Any thread may ask.
class ClosedInputs {
 public:
  // Notes a role whose records the program writes or reads. Only while the run is set up.
  void add_users_end(u32 role) { users_ends_.insert(role); }

  // False once they are answered, or have stood still for `patience`. Those that wait for the
  // program itself get only `default_stop_timeout`, since it is the program that is asking.
  bool is_moving(const PlanLayout& layout, const HostCounters& host_counters, Duration patience);

 private:
  bool waits_for_program(const Plan& plan, const HostCounters& host_counters,
                         const RecordAccounting& accounting) const;

  std::set<u32> users_ends_;
  std::mutex mutex_;  // for the next two
  u64 steps_ = never;
  Clock::time_point last_step_;
};

}  // namespace headrace::detail
