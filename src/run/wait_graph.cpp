// Follows the waits between roles, and puts them into words.
#include "run/wait_graph.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headrace::detail {

WaitGraph::WaitGraph(const Plan& plan, const RecordAccounting& accounting)
    : plan_(plan), waits_(plan.roles.size()) {
  for (u32 role = 0; role < waits_.size(); ++role) {
    if (const std::optional<u32> in_ring = accounting.empty_in_ring(role)) {
      waits_[role] = {
          plan.rings[plan.roles[role].in_rings[*in_ring].ring].writer, {role, *in_ring}, false};
    } else if (const std::optional<RingPlan::Reader> reader = accounting.full_reader(role)) {
      waits_[role] = {reader->role, *reader, true};
    }
  }
}

WaitGraph::Chain WaitGraph::chain_from(u32 role) const {
  Chain chain{{role}};
  while (const std::optional<Wait>& wait = waits_[chain.roles.back()]) {
    chain.is_cycle = std::ranges::count(chain.roles, wait->other) != 0;
    if (chain.is_cycle) break;
    chain.roles.push_back(wait->other);
  }
  return chain;
}

std::string WaitGraph::sentence(u32 index) const {
  const RolePlan& role = plan_.roles[index];
  const std::string name = plan_.name_of(role);
  if (const std::optional<Wait>& wait = waits_[index]) {
    return name + (wait->for_room ? " waits for room in " : " waits for a record in ") +
           in_quotes(plan_.input_of(wait->ring).name);
  }
  if (plan_.is_staged(role)) return name + " has not answered";
  return name + (role.in_rings.empty() ? " is silent" : " takes no results");
}

std::string WaitGraph::text_of(const Chain& chain) const {
  std::vector<std::string> sentences;
  for (const u32 role : chain.roles) sentences.push_back(sentence(role));
  return joined(sentences, "; ");
}

std::string WaitGraph::waiters_on(u32 role) const {
  std::string text;
  for (u32 waiter = 0; waiter < waits_.size(); ++waiter) {
    if (waits_[waiter] && waits_[waiter]->other == role) text += "; " + sentence(waiter);
  }
  return text;
}

}  // namespace headrace::detail
