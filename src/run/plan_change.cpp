// Matches two plans' nodes by name, and copies the state of those that go on.
#include "run/plan_change.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/detail/engine/stage_inputs.hpp>

#include "base/node_error.hpp"
#include "base/text.hpp"

namespace headrace::detail {
namespace {

bool is_users_node(const CheckedNode& node) {
  return !node.is_connection_stage() && node.name.find(' ') == std::string::npos;
}

bool has_like_shapes(const CheckedGraph& from, const CheckedNode& before, const CheckedGraph& to,
                     const CheckedNode& after) {
  const auto takes_alike = [&](const NodeInput& a, const NodeInput& b) {
    return from.format_of(a).is_like(to.format_of(b));
  };
  const StageFacts& facts = before.stage.facts;
  return std::ranges::equal(before.inputs, after.inputs, takes_alike) &&
         std::ranges::equal(before.outputs, after.outputs, &Format::is_like) &&
         facts.state_bytes == after.stage.facts.state_bytes &&
         facts.kept_element_bytes == after.stage.facts.kept_element_bytes &&
         (facts.kept_element_bytes == 0 ||
          before.requirements.kept_size == after.requirements.kept_size) &&
         (before.kind != CheckedNode::Kind::rewindow || before.windowings == after.windowings);
}

// The user's output that feeds an input.
std::pair<std::string, u32> origin_of(const Plan& plan, RingPlan::Reader reader) {
  const NodeInput* input = &plan.input_of(reader);
  for (; plan.checked.nodes[input->node].kind == CheckedNode::Kind::relay;)
    input = plan.checked.nodes[input->node].inputs.data();
  return {plan.checked.nodes[input->node].name, input->port};
}

std::vector<RingPlan::Reader> inputs_with_kept_records(const Plan& plan) {
  std::vector<RingPlan::Reader> found;
  for (const RingPlan& ring : plan.rings) {
    for (const RingPlan::Reader reader : ring.readers) {
      if (!plan.input_of(reader).is_joined()) found.push_back(reader);
    }
  }
  return found;
}

// The elements of a stage's input that each copy of its state belongs to.
std::vector<Range> stretches_of(const Plan& plan, u32 role_index, u32 stage_index) {
  const RolePlan& role = plan.roles[role_index];
  const u32 size = plan.checked.shape_into(plan.checked.nodes[role.nodes[stage_index]]).size();
  std::vector<Range> stretches(role.states(), {0, size - 1});
  for (u32 lane = 0; role.has(Trait::split) && lane < role.lanes; ++lane)
    stretches[lane] = role.shares_of(lane)[stage_index].reads;
  return stretches;
}

bool are_same(Range a, Range b) { return a.first == b.first && a.last == b.last; }

// Whether its `Kept` has one element for each of the input's.
bool keeps_by_element(const CheckedNode& node, const std::vector<Range>& stretches) {
  return node.stage.facts.is_divisible && std::ranges::all_of(stretches, [&](Range range) {
           return node.stage.code->kept_size(node.stage.values.object.data(), range.size()) ==
                  range.size();
         });
}

}  // namespace

// The host's copy of what a role without replicas carries from lease to lease.
class PlanChange::SavedRole {
 public:
  SavedRole(const PlanLayout& plan_layout, u32 role)
      : layout(plan_layout),
        progress(layout.plan.roles[role].lanes),
        reader_states(progress.size() * layout.plan.roles[role].in_rings.size()),
        role_(role),
        state_(layout.plan.roles[role].states() * layout.addresses.role_layouts[role].state_bytes) {
    each_part([](const TeamMemory& memory, void* own, void* copy, u64 bytes) {
      memory.read(copy, own, bytes);
    });
  }

  void write_back() {
    each_part([](const TeamMemory& memory, void* own, void* copy, u64 bytes) {
      memory.write(own, copy, bytes);
    });
  }

  u64 state_at(u64 copy, u64 offset) const {
    return copy * layout.addresses.role_layouts[role_].state_bytes + offset;
  }
  u64 record_at(u32 in_ring) const {
    u64 offset = 0;
    for (const RingView& ring : std::span(layout.addresses.ends[role_]).first(in_ring))
      offset += ring.mode.is_joined() ? 0 : kept_record_bytes(ring);
    return offset;
  }
  void copy_from(const SavedRole& other, u64 from, u64 to, u64 bytes) {
    std::copy_n(other.state_.begin() + i64(from), bytes, state_.begin() + i64(to));
  }

  const PlanLayout& layout;
  std::vector<TeamProgress> progress;
  std::vector<ReaderState> reader_states;  // empty unless an input's record is kept

 private:
  template <class Move>
  void each_part(Move move) {
    const RolePlan& role = layout.plan.roles[role_];
    const RoleLayout& own = layout.addresses.role_layouts[role_];
    if (std::ranges::all_of(layout.plan.first_node(role).inputs, &NodeInput::is_joined))
      reader_states.clear();
    const auto move_all = [&](void* address, auto& copy) {
      if (!copy.empty())
        move(layout.team_memory(role), address, copy.data(), std::span(copy).size_bytes());
    };
    move_all(own.progress, progress);
    move_all(own.reader_states, reader_states);
    move_all(own.state, state_);
  }

  u32 role_;
  std::vector<u8> state_;
};

PlanChange::PlanChange(const Plan& from, const Plan& to, const std::set<std::string>& kept_ends)
    : from_(from), to_(to), formers_(to.checked.nodes.size()) {
  const auto place_of = [](const Plan& plan, u32 node) {
    for (u32 role = 0;; ++role) {
      const std::vector<u32>& nodes = plan.roles.at(role).nodes;
      if (const auto found = std::ranges::find(nodes, node); found != nodes.end())
        return Place{role, u32(found - nodes.begin()), node};
    }
  };
  for (u32 index = 0; index < formers_.size(); ++index) {
    const CheckedNode& node = to.checked.nodes[index];
    const std::optional<u32> found = from.checked.find(node.name, node.type);
    if (!found || !(node.has_stage() ? has_like_shapes(from.checked, from.checked.nodes[*found],
                                                       to.checked, node)
                                     : kept_ends.contains(node.name))) {
      continue;
    }
    formers_[index] = found;
    if (!node.stage.keeps_state() || !from.checked.nodes[*found].stage.keeps_state()) continue;
    check_carried(
        kept_stages_.emplace_back(KeptStage{place_of(from, *found), place_of(to, index)}));
  }
  find_kept_inputs();
}

// A new stage gets the record that another has held, since its source may never send again.
void PlanChange::find_kept_inputs() {
  const std::vector<RingPlan::Reader> earlier = inputs_with_kept_records(from_);
  for (const RingPlan::Reader reader : inputs_with_kept_records(to_)) {
    const NodeInput& input = to_.input_of(reader);
    const auto found = std::ranges::find_if(earlier, [&](RingPlan::Reader other) {
      const NodeInput& own = from_.input_of(other);
      return own.is_held() == input.is_held() &&
             origin_of(from_, other) == origin_of(to_, reader) &&
             from_.checked.format_of(own).is_like(to_.checked.format_of(input));
    });
    if (found != earlier.end()) kept_inputs_.push_back({*found, reader});
  }
}

void PlanChange::check_carried(const KeptStage& stage) const {
  const CheckedNode& node = to_.checked.nodes[stage.to.node];
  const std::vector<Range> before = stretches_of(from_, stage.from.role, stage.from.index);
  const std::vector<Range> after = stretches_of(to_, stage.to.role, stage.to.index);
  const bool is_laid_out_alike = std::ranges::equal(before, after, are_same);
  const bool is_whole = are_same(before[0], after[0]) && are_same(before[0], before.back()) &&
                        are_same(after[0], after.back());
  if (node.stage.facts.exchanges
          ? is_laid_out_alike
          : is_laid_out_alike || is_whole || node.stage.facts.kept_element_bytes == 0 ||
                (keeps_by_element(node, before) && keeps_by_element(node, after))) {
    return;
  }
  refuse(node.name, "would be shared out anew, and cannot take its state along; set its " +
                        std::string(node.stage.facts.exchanges ? "`team_size`" : "`lanes`") +
                        " to " + number_text(before.size()) + ", or give it another name");
}

Rewiring PlanChange::summary() const {
  Rewiring rewiring;
  for (u32 index = 0; index < formers_.size(); ++index) {
    const CheckedNode& node = to_.checked.nodes[index];
    if (is_users_node(node))
      (formers_[index] ? rewiring.kept : rewiring.added).push_back(node.name);
  }
  for (u32 index = 0; index < from_.checked.nodes.size(); ++index) {
    const CheckedNode& node = from_.checked.nodes[index];
    if (is_users_node(node) && !goes_on(index)) rewiring.removed.push_back(node.name);
  }
  return rewiring;
}

std::set<u32> PlanChange::awaited_by(u32 role) const {
  std::set<u32> roles;
  for (const auto& [from, to] : kept_stages_) {
    if (to.role == role) roles.insert(from.role);
  }
  for (const auto& [from, to] : kept_inputs_) {
    if (to.role == role) roles.insert(from.role);
  }
  return roles;
}

// A relay may wait long to pass the cut on, so its successor does not wait to learn whether it
// dropped the last record.
void PlanChange::announce(const PlanLayout& from, const PlanLayout& to) const {
  std::set<std::string> dropping;
  for (u32 role = 0; role < from_.roles.size(); ++role) {
    const RoleLayout& role_layout = from.addresses.role_layouts[role];
    u64* goes_on_word = role_layout.goes_on;
    for (const u32 node : from_.roles[role].nodes) {
      if (from_.checked.nodes[node].stage.facts.gives_last_result)
        store_release(goes_on_word++, u64{goes_on(node)});
    }
    const CheckedNode& first = from_.first_node(from_.roles[role]);
    if (first.kind == CheckedNode::Kind::relay &&
        load_acquire<Scope::system>(&role_layout.team_counters->dropped) != 0)
      dropping.insert(first.name);
  }
  for (u32 role = 0; role < to_.roles.size(); ++role) {
    const CheckedNode& first = to_.first_node(to_.roles[role]);
    if (first.kind != CheckedNode::Kind::relay || !dropping.contains(first.name)) continue;
    const u32 flags = RecordFlag::after_loss;
    to.team_memory(to_.roles[role])
        .write(&to.addresses.role_layouts[role].progress->carried_flags, &flags, sizeof flags);
  }
}

void PlanChange::carry_stage(const KeptStage& stage, const SavedRole& from, SavedRole& to) const {
  const CheckedNode& node = to_.checked.nodes[stage.to.node];
  const StageHeader& old_header = from.layout.addresses.stage_headers[stage.from.node];
  const StageHeader& new_header = to.layout.addresses.stage_headers[stage.to.node];
  const std::vector<Range> before = stretches_of(from_, stage.from.role, stage.from.index);
  const std::vector<Range> after = stretches_of(to_, stage.to.role, stage.to.index);
  const u64 each = node.stage.facts.kept_element_bytes;
  for (u64 copy = 0; copy < after.size(); ++copy) {
    const Range own = after[copy];
    u64 nearest = copy;
    if (before.size() != after.size() || !are_same(before[copy], own)) {
      const auto reaches = [&](Range range) { return range.last >= own.first; };
      nearest = u64(std::ranges::find_if(before, reaches) - before.begin()) % before.size();
    }
    to.copy_from(from, from.state_at(nearest, old_header.state_at),
                 to.state_at(copy, new_header.state_at), node.stage.facts.state_bytes);
    if (are_same(before[nearest], own)) {
      to.copy_from(from, from.state_at(nearest, old_header.kept_at),
                   to.state_at(copy, new_header.kept_at),
                   each * std::min(old_header.kept_size, new_header.kept_size));
      continue;
    }
    for (u64 other = 0; other < before.size(); ++other) {
      const u32 first = std::max(own.first, before[other].first);
      const u32 last = std::min(own.last, before[other].last);
      if (first > last) continue;
      to.copy_from(from,
                   from.state_at(other, old_header.kept_at + each * (first - before[other].first)),
                   to.state_at(copy, new_header.kept_at + each * (first - own.first)),
                   each * (last - first + 1));
    }
  }
}

// A role that knows the number after the last record gives its last results even if no record
// follows the cut. One whose stream had ended before has given them.
void PlanChange::carry_state(const PlanLayout& from, const PlanLayout& to, u32 role,
                             const std::set<u32>& ended_roles) const {
  if (ended_roles.empty()) return;
  std::map<u32, SavedRole> saved;
  for (const u32 ended : ended_roles) saved.try_emplace(ended, from, ended);
  SavedRole own(to, role);
  u64 next_sequence = 0;
  for (const KeptStage& stage : kept_stages_) {
    if (stage.to.role != role || !saved.contains(stage.from.role)) continue;
    carry_stage(stage, saved.at(stage.from.role), own);
    const TeamProgress& progress = saved.at(stage.from.role).progress[0];
    if (progress.is_cut) next_sequence = std::max(next_sequence, progress.next_sequence);
  }
  for (TeamProgress& progress : own.progress) progress.next_sequence = next_sequence;
  for (u32 i = 0; i < own.reader_states.size(); ++i) {
    const auto in_ring = u32(i % to_.roles[role].in_rings.size());
    if (to_.input_of({role, in_ring}).options.delay)
      own.reader_states[i].held_through = next_sequence;
  }
  for (const auto& [before, after] : kept_inputs_) {
    if (after.role != role || !saved.contains(before.role)) continue;
    const SavedRole& other = saved.at(before.role);
    own.copy_from(other, other.record_at(before.in_ring), own.record_at(after.in_ring),
                  to_.checked.format_of(to_.input_of(after)).bytes());
    if (!to_.input_of(after).is_held()) continue;
    own.reader_states[after.in_ring].held_through =
        other.reader_states[before.in_ring].held_through;
    own.reader_states[after.in_ring].flags =
        other.reader_states[before.in_ring].flags & ~Marker::any;
  }
  own.write_back();
}

}  // namespace headrace::detail
