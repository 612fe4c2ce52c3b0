// Which role waits for which, at one moment of a run.
#pragma once

#include <string>
#include <vector>

#include "run/record_accounting.hpp"

namespace headrace::detail {

class WaitGraph {
 public:
  // A role, the one that it waits for, and so on.
  struct Chain {
    std::vector<u32> roles;
    bool is_cycle = false;  // the last waits for one of the others
  };

  WaitGraph(const Plan& plan, const RecordAccounting& accounting);

  // Whether the role has a record to send, or may have, and its output ring is full.
  bool is_blocked(u32 role) const { return waits_[role] && waits_[role]->for_room; }
  Chain chain_from(u32 role) const;

  // Such as `in waits for room in "in -> out"; out takes no results`.
  std::string text_of(const Chain& chain) const;
  // The same text for all roles that wait for this one. Each part begins with "; ".
  std::string waiters_on(u32 role) const;

 private:
  struct Wait {
    u32 other;
    RingPlan::Reader ring;
    bool for_room;  // and otherwise for a record
  };

  std::string sentence(u32 index) const;

  const Plan& plan_;
  std::vector<std::optional<Wait>> waits_;  // by role
};

}  // namespace headrace::detail
