// Finds what forbids a stage to join the role before it, and whether joining pays.
#include "plan/fusion.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "plan/lane_choice.hpp"
#include "plan/lane_split.hpp"

namespace headrace::detail {
namespace {

// A snapshot lies in a block's shared memory.
constexpr u32 max_snapshot_bytes = 32 * 1024;

class Fuser {
 public:
  Fuser(const Plan& plan, const RolePlan& role, u32 next)
      : checked_(plan.checked),
        role_(role),
        next_(checked_.nodes[next]),
        input_(next_.inputs[0]),
        joined_(role.nodes) {
    joined_.push_back(next);
  }

  // Why the stage cannot join the role, if it cannot.
  const char* obstacle(u32 gpu) const {
    const CheckedNode& before = checked_.nodes[input_.node];
    const StageFacts& facts = next_.stage.facts;
    if (before.kind != CheckedNode::Kind::stage || next_.kind != CheckedNode::Kind::stage) {
      return "only two stages fuse, with no `window` or `policy` between them";
    }
    if (before.stage.source.launched || next_.stage.source.launched)
      return "a launched node has a thread of its own";
    if (next_.inputs.size() > 1) return "a stage with several inputs starts a chain";
    if (before.outputs.size() > 1 || checked_.readers_of(input_.node, 0) > 1) {
      return "a stage with several outputs or readers ends a chain";
    }
    if (input_.options.depth != 0) return "a `depth` asks for a ring";
    if (role_.on_gpu() != (gpu != 0)) return "their `backend` differs";
    if (role_.gpu != gpu) return "their `device` differs";
    const std::optional<Placement> requested = merged(role_.requested, next_.stage.placement);
    if (!requested) return "their teams differ";
    const bool has_own_teams = requested->replicas > 1 ||
                               (requested->lanes > 1 && !LaneSplit::is_possible(checked_, joined_));
    if (has_own_teams && (next_.stage.keeps_state() || is_serial())) {
      return "one has `replicas` or `lanes`, and the other must take each record in turn";
    }
    if (requested->lanes > 1 && !role_.ranged && !next_.stage.has_ranges &&
        !LaneSplit::is_possible(checked_, joined_)) {
      return "one has `lanes`, and the other cannot work on part of a record";
    }
    if (facts.threads != 0 && role_.requested_threads != 0 &&
        facts.threads != role_.requested_threads) {
      return "they ask for different numbers of threads";
    }
    if (requested->team == TeamKind::warp &&
        std::max(facts.threads, role_.requested_threads) != 0) {
      return "their teams differ";
    }
    if (clashes_with_exchange()) {
      return "a stage that exchanges fuses only with those that take no Exchange and no Context, "
             "and are not cuda_only";
    }
    if (role_.ranged && (!facts.is_map || facts.takes_index || facts.needs_shape)) {
      return "after a stage with ranges, only a map without an index fuses";
    }
    if (next_.stage.has_ranges && !only_maps()) return "before a stage with ranges, only maps fuse";
    if (role_.snapshot_bytes + stage_bytes(next_.stage) > max_snapshot_bytes) {
      return "their parameters are too large together";
    }
    return nullptr;
  }

  bool gains(const Capacity& capacity) const {
    if (capacity.most_units == 1) return true;
    if (costs_lanes(capacity)) return false;
    // Every block of an exchange would repeat the other stage's work, and the fetch.
    if (role_.has(Trait::exchanges) || next_.stage.facts.exchanges) {
      return std::max(checked_.format_of(input_).bytes(),
                      checked_.format_of(checked_.nodes[role_.nodes[0]].inputs[0]).bytes()) <
             long_record;
    }
    return next_.stage.facts.is_map || only_maps() || is_serial() == next_.stage.keeps_state() ||
           checked_.format_of(input_).size() < long_record;
  }

 private:
  // Each block would log the other stage's lines, or might skip a second exchanging stage alone.
  bool clashes_with_exchange() const {
    const auto exchanges = [&](u32 node) { return checked_.nodes[node].stage.facts.exchanges; };
    const auto is_special = [&](u32 node) {
      const StageFacts& facts = checked_.nodes[node].stage.facts;
      return facts.exchanges || facts.takes_context || facts.is_cuda_only;
    };
    return std::ranges::any_of(joined_, exchanges) &&
           std::ranges::count_if(joined_, is_special) > 1;
  }

  // Whether fusing would keep the role from being split among lanes. Maps alone do as well with a
  // multi-block team.
  bool costs_lanes(const Capacity& capacity) const {
    const bool is_divisible = next_.stage.facts.is_divisible;
    if (only_maps() && !is_divisible) return false;
    const u64 shares = std::max(shares_in(checked_, role_.nodes, capacity),
                                is_divisible ? shares_in(checked_, {joined_.back()}, capacity) : 1);
    if (shares == 1) return spares_fetch() && !LaneSplit::is_possible(checked_, joined_);
    return !LaneSplit::is_possible(checked_, joined_) ||
           (is_divisible && overlaps(checked_, joined_.back(), shares));
  }

  // Whether the role, as long as it is split, leaves enough of a record unfetched to pay for a ring
  // after it.
  bool spares_fetch() const {
    return LaneSplit::is_possible(checked_, role_.nodes) &&
           is_fetched(checked_, checked_.nodes[role_.nodes[0]], role_.on_gpu()) &&
           LaneSplit(checked_, role_.nodes).unread() >= long_record;
  }

  bool only_maps() const {
    return std::ranges::all_of(role_.nodes,
                               [&](u32 node) { return checked_.nodes[node].stage.facts.is_map; });
  }

  bool is_serial() const { return must_be_serial(checked_, role_); }

  const CheckedGraph& checked_;
  const RolePlan& role_;
  const CheckedNode& next_;
  const NodeInput& input_;
  std::vector<u32> joined_;
};

}  // namespace

std::optional<Placement> merged(Placement a, const Placement& b) {
  bool agree = true;
  const auto merge = [&]<class T>(T& mine, T theirs) {
    agree &= mine == T{} || theirs == T{} || mine == theirs;
    mine = std::max(mine, theirs);
  };
  merge(a.team, b.team);
  merge(a.team_size, b.team_size);
  merge(a.lanes, b.lanes);
  merge(a.replicas, b.replicas);
  agree &= a.team != TeamKind::warp || a.team_size <= 1;
  return agree ? std::optional(a) : std::nullopt;
}

std::optional<u32> role_to_join(const Plan& plan, u32 index, u32 before, u32 gpu,
                                const Capacity& capacity, bool fuse) {
  const CheckedNode& node = plan.checked.nodes[index];
  const Fuser fuser(plan, plan.roles[before], index);
  const char* obstacle = fuser.obstacle(gpu);
  for (const NodeInput& input : node.inputs) {
    if (obstacle == nullptr || input.options.fuse != true) continue;
    refuse(input.name, std::string("cannot fuse: ") + obstacle + "; leave out `fuse`", input.line);
  }
  if (obstacle != nullptr) return std::nullopt;
  const bool fuses = node.inputs[0].options.fuse.value_or(fuse && fuser.gains(capacity));
  return fuses ? std::optional(before) : std::nullopt;
}

}  // namespace headrace::detail
