// Reads the team counters, and follows records along the rings to count them as answered, dropped
// or lost.
#include "run/record_accounting.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/detail/engine/relay_and_rewindow.hpp>
#include <utility>

namespace headrace::detail {
namespace {

using Kind = CheckedNode::Kind;

// The counters are not read at one instant, so a difference could be negative.
u64 clamped_difference(u64 a, u64 b) { return a - std::min(a, b); }

u64 read(const u64& word) { return load_acquire<Scope::system>(&word); }

}  // namespace

// A role's inputs are read before its output, and both after those of the roles upstream. A role
// that is seen to have consumed all of a finished stream is therefore seen with all that it made of
// it.
RecordAccounting::RecordAccounting(const PlanLayout& layout, std::vector<HostFacts> host)
    : plan_(layout.plan), host_(std::move(host)) {
  for (u32 index = 0; index < plan_.roles.size(); ++index) {
    const RolePlan& role = plan_.roles[index];
    const TeamCounters& team_counters = *layout.addresses.role_layouts[index].team_counters;
    ended_.push_back(layout.ended(index));
    is_flushed_.push_back(layout.is_flushed(index));
    std::vector<ReadCounts>& read_counts = read_counts_.emplace_back();
    for (u32 i = 0; i < role.in_rings.size(); ++i) {
      read_counts.push_back(
          {layout.consumed(index, i) - plan_.start, read(team_counters.skipped[i])});
    }
    produced_.push_back(layout.produced(index) - plan_.start);
    dropped_.push_back(read(team_counters.dropped));
    if (!plan_.is_staged(role) || role.has(Trait::uneven)) continue;
    std::ranges::fill(read_counts, ReadCounts{produced_.back(), 0});
  }
}

u64 RecordAccounting::unread(RingPlan::Reader reader) const {
  const RingPlan& ring = plan_.rings[plan_.roles[reader.role].in_rings[reader.in_ring].ring];
  const u64 count = clamped_difference(produced_[ring.writer],
                                       read_counts_[reader.role][reader.in_ring].consumed);
  return ring.spec.mode.keeps_latest() ? std::min<u64>(count, 1) : count;
}

// The records in its ring that a reader has still to deal with. What a user can take counts as
// dealt with.
u64 RecordAccounting::waiting(RingPlan::Reader reader) const {
  const RolePlan& role = plan_.roles[reader.role];
  const ReadCounts& counts = read_counts_[reader.role][reader.in_ring];
  const std::optional<u64> delivered = host_[reader.role].delivered;
  if (!plan_.input_of(reader).is_joined() || (!plan_.is_staged(role) && !delivered)) return 0;
  if (!delivered) return unread(reader);
  return unread(reader) +
         clamped_difference(counts.consumed, counts.skipped + dropped_[reader.role] + *delivered);
}

bool RecordAccounting::waits_for(RingPlan::Reader reader) const {
  const NodeInput& input = plan_.input_of(reader);
  return &input == &plan_.first_node(plan_.roles[reader.role]).pace() ||
         (input.is_joined() && input.options.policy != Policy::latest);
}

u64 RecordAccounting::ready_for(u32 role) const {
  if (plan_.roles[role].in_rings.empty() || ended_[role]) return 0;
  u64 ready = never;
  bool has_all_ended = true;
  for (u32 in_ring = 0; in_ring < plan_.roles[role].in_rings.size(); ++in_ring) {
    if (!waits_for({role, in_ring})) continue;
    ready = std::min(ready, unread({role, in_ring}));
    has_all_ended &= ended_[plan_.rings[plan_.roles[role].in_rings[in_ring].ring].writer];
  }
  // A last result counts as a record's work.
  return ready == 0 && has_all_ended && !is_flushed_[role] ? 1 : ready;
}

std::optional<u32> RecordAccounting::empty_in_ring(u32 role) const {
  // A full queue may hold no whole result, but then it holds the start of a long one.
  if (host_[role].has_full_queue) return {};
  for (u32 in_ring = 0; in_ring < plan_.roles[role].in_rings.size() && !ended_[role]; ++in_ring) {
    if (waits_for({role, in_ring}) && unread({role, in_ring}) == 0) return in_ring;
  }
  return {};
}

u64 RecordAccounting::steps_of(u32 role) const {
  const HostFacts& host = host_[role];
  u64 steps = produced_[role] + dropped_[role] + host.given_up + host.delivered.value_or(0) +
              host.words_read;
  for (const ReadCounts& counts : read_counts_[role]) steps += counts.consumed;
  return steps;
}

std::optional<RingPlan::Reader> RecordAccounting::full_reader(u32 role) const {
  for (const EndPlan& end : plan_.roles[role].out_rings) {
    const RingPlan& ring = plan_.rings[end.ring];
    if (ring.is_lossy() || ended_[role]) continue;
    for (const RingPlan::Reader reader : ring.readers) {
      // The last result that a sink has taken still holds its slot.
      const bool holds_one =
          ring.spec.mode.has_body() && !plan_.is_staged(plan_.roles[reader.role]);
      const bool is_full = ring.spec.mode.is_queue()
                               ? host_[reader.role].has_full_queue
                               : unread(reader) + (holds_one ? 1 : 0) >= ring.spec.depth;
      if (is_full && !ended_[reader.role]) return reader;
    }
  }
  return {};
}

bool RecordAccounting::drained(bool with_side_branches) const {
  for (u32 role = 0; role < plan_.roles.size(); ++role) {
    if (host_[role].is_abandoned || (!with_side_branches && plan_.branch_served_by(role) != 0))
      continue;
    if (owes_last_results(role)) return false;
    if (plan_.roles[role].in_rings.empty() && !host_[role].closed) return false;
    for (u32 in_ring = 0; in_ring < plan_.roles[role].in_rings.size(); ++in_ring) {
      if (!ended_[role] && waiting({role, in_ring}) != 0) return false;
    }
  }
  return true;
}

u64 RecordAccounting::dropped_by(u32 index, bool stopped) const {
  const RingPlan& ring = plan_.rings[index];
  const RingPlan::Reader reader = ring.readers[0];
  u64 dropped = dropped_[ring.writer];
  if (ring.spec.mode.keeps_latest()) {
    const ReadCounts& counts = read_counts_[reader.role][reader.in_ring];
    dropped = counts.skipped + clamped_difference(produced_[ring.writer], counts.consumed + 1);
  }
  if (!stopped) return dropped;
  return dropped + waiting(reader) +
         (plan_.roles[ring.writer].in_rings.empty() ? 0 : waiting({ring.writer, 0}));
}

// Counted in the records that the role takes in, which differ from those it sends if it rewindows.
RecordAccounting::Outcome RecordAccounting::outcome_after(u32 index,
                                                          const std::vector<Outcome>& later) const {
  const RolePlan& role = plan_.roles[index];
  std::optional<Outcome> all;
  for (const EndPlan& end : role.out_rings) {
    const auto is_delayed = [&](RingPlan::Reader r) { return plan_.input_of(r).options.delay; };
    if (std::ranges::all_of(plan_.rings[end.ring].readers, is_delayed)) continue;
    const Outcome& one = later[end.ring];
    all = {std::max(all.value_or(one).under_way, one.under_way),
           std::min(all.value_or(one).dropped, one.dropped)};
  }
  if (!all || plan_.first_node(role).kind != Kind::rewindow) return all.value_or(Outcome{});
  Rewindow rewindow{};
  std::memcpy(&rewindow, plan_.first_node(role).stage.values.object.data(), sizeof rewindow);
  return {divide_up<u64>(all->under_way * rewindow.hop, rewindow.size),
          all->dropped * rewindow.hop / rewindow.size};
}

// What is under way behind a connection that may drop counts as dropped at a stop, not as lost.
RecordAccounting::Outcome RecordAccounting::outcome_of(u32 index, const std::vector<Outcome>& later,
                                                       bool stopped) const {
  const RingPlan& ring = plan_.rings[index];
  Outcome outcome{0, never};
  for (const RingPlan::Reader reader : ring.readers) {
    if (plan_.input_of(reader).options.delay) continue;
    // What a held input's reader makes is of another stream's records.
    const Outcome after =
        plan_.input_of(reader).is_held() ? Outcome{} : outcome_after(reader.role, later);
    u64 dropped = after.dropped;
    if (ring.is_lossy()) {
      dropped += dropped_by(index, stopped) + (stopped ? after.under_way : 0);
      if (!ring.spec.mode.keeps_latest())
        dropped += read_counts_[reader.role][reader.in_ring].skipped;
    } else if (plan_.first_node(plan_.roles[reader.role]).kind != Kind::relay) {
      dropped += read_counts_[reader.role][reader.in_ring].skipped;
      outcome.under_way = std::max(outcome.under_way, waiting(reader) + after.under_way);
    }
    outcome.dropped = std::min(outcome.dropped, dropped);
  }
  return outcome;
}

std::vector<RecordAccounting::Outcome> RecordAccounting::all_outcomes(bool stopped) const {
  std::vector<Outcome> outcomes(plan_.rings.size());
  for (auto index = u32(plan_.roles.size()); index-- > 0;) {
    for (const EndPlan& end : plan_.roles[index].out_rings) {
      outcomes[end.ring] = outcome_of(end.ring, outcomes, stopped);
    }
  }
  return outcomes;
}

u64 RecordAccounting::finished(u32 source) const {
  return clamped_difference(produced_[source],
                            outcome_after(source, all_outcomes(false)).under_way);
}

void RecordAccounting::count(Counters& counters, bool stopped) const {
  const std::vector<Outcome> outcomes = all_outcomes(stopped);
  for (u32 index = 0; index < plan_.roles.size(); ++index) {
    const CheckedNode& node = plan_.first_node(plan_.roles[index]);
    if (node.kind != Kind::source || (node.link && node.link->comes_back)) continue;

    const Outcome outcome = outcome_after(index, outcomes);
    const u64 offered = produced_[index] + dropped_[index];
    const u64 under_way = std::min(outcome.under_way, offered);
    const u64 dropped = std::min(outcome.dropped, offered - under_way);
    counters.records += offered;
    const u64 withdrawn = std::min(host_[index].withdrawn, offered - under_way - dropped);
    counters.answered += offered - under_way - dropped - withdrawn;
    counters.dropped += dropped;
    counters.lost += withdrawn + (stopped ? under_way : 0);
  }
  count_connections(counters, stopped);
  for (u32 index = 0; index < plan_.roles.size(); ++index) {
    NodeCounters shared = counters_of(index, counters);
    for (const u32 node : plan_.roles[index].nodes) {
      shared.name = plan_.checked.nodes[node].name;
      shared.type = plan_.checked.nodes[node].type;
      counters.nodes.push_back(shared);
      shared.fused_into = plan_.first_node(plan_.roles[index]).name;
    }
  }
}

NodeCounters RecordAccounting::counters_of(u32 index, const Counters& counters) const {
  const RolePlan& role = plan_.roles[index];
  const CheckedNode& first = plan_.first_node(role);
  NodeCounters node;
  node.records = clamped_difference(produced_[index], host_[index].withdrawn);
  if (first.kind == Kind::sink) {
    node.records =
        clamped_difference(read_counts_[index][0].consumed, read_counts_[index][0].skipped);
  }
  const auto consider = [&](u32 ring, RingPlan::Reader reader) {
    const RingSpec& spec = plan_.rings[ring].spec;
    if (node.capacity != 0 && unread(reader) * node.capacity <= node.waiting * spec.depth) return;
    node.capacity = spec.mode.is_queue() ? 0 : spec.mode.keeps_latest() ? 1 : spec.depth;
    node.waiting = node.capacity != 0 ? std::min(unread(reader), node.capacity) : unread(reader);
  };
  if (first.kind == Kind::source) {
    node.lost = host_[index].withdrawn;
    for (const RingPlan::Reader reader : plan_.rings[role.out_rings[0].ring].readers) {
      consider(role.out_rings[0].ring, reader);
    }
  }
  for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
    consider(role.in_rings[in_ring].ring, {index, in_ring});
    const auto connection = std::ranges::find(counters.connections, first.inputs[in_ring].name,
                                              &ConnectionCounters::name);
    if (connection != counters.connections.end() && !first.is_connection_stage())
      node.lost += connection->dropped;
  }
  return node;
}

void RecordAccounting::count_connections(Counters& counters, bool stopped) const {
  const auto of = [&](const std::string& name) -> ConnectionCounters& {
    const auto found = std::ranges::find(counters.connections, name, &ConnectionCounters::name);
    return found != counters.connections.end() ? *found : counters.connections.emplace_back(name);
  };
  for (u32 index = 0; index < plan_.rings.size(); ++index) {
    for (const RingPlan::Reader reader : plan_.rings[index].readers) {
      const RolePlan& role = plan_.roles[reader.role];
      const NodeInput& input = plan_.input_of(reader);
      if (plan_.rings[index].is_lossy()) of(input.name).dropped += dropped_by(index, stopped);
      if (plan_.first_node(role).kind == Kind::rewindow)
        of(input.name).leftover = dropped_[reader.role];
      if (role.in_rings.size() > 1 && role.has(Trait::uneven) && !input.options.delay &&
          input.options.policy != Policy::latest) {
        of(input.name).dropped += read_counts_[reader.role][reader.in_ring].skipped;
      }
    }
  }
}

}  // namespace headrace::detail
