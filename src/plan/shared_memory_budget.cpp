// Adds up a role's scratch, and gives shared memory to scratch, then state, then arrays.
#include "plan/shared_memory_budget.hpp"

#include <algorithm>
#include <headrace/detail/engine/fetch.hpp>
#include <headrace/detail/engine/job_exchange.hpp>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// The shared memory that a team gets for the first pieces of a scratch that does not fit whole. The
// rest of the SM's memory serves as its L1 cache.
constexpr u32 usual_shared_bytes = 44 * 1024;
// A larger state stays in global memory, since it is copied in and out with each lease.
constexpr u32 max_shared_state_bytes = 80 * 1024;
// Stands in for the heads while other roles' lanes are not known.
constexpr u32 head_allowance = 2048;

StageMemory memory_for(const Plan& plan, const CheckedNode& node, const StageValues& values,
                       const LaneShare& share) {
  return node.stage.code->memory(values.object.data(), share.reads.size(),
                                 plan.checked.shape_into(node).part(share.items));
}

// The most `SharedMemory` that any of the role's stages takes, in any lane.
u64 stage_shared_bytes(const Plan& plan, const RolePlan& role) {
  u64 bytes = 0;
  for (u32 i = 0; i < role.nodes.size(); ++i) {
    const CheckedNode& node = plan.checked.nodes[role.nodes[i]];
    if (!role.has(Trait::split)) bytes = std::max(bytes, node.requirements.memory.shared);
    for (u32 lane = 0; role.has(Trait::split) && lane < role.lanes; ++lane) {
      bytes = std::max(bytes,
                       memory_for(plan, node, node.stage.values, role.shares_of(lane)[i]).shared);
    }
  }
  return Scratch::bytes<u8>(bytes);
}

// The most that `bytes(shares)` gives for any one call of a split role's stages.
template <class Bytes>
u64 most_in_a_call(const RolePlan& role, Bytes bytes) {
  u64 most = 0;
  for (u32 lane = 0; lane < role.lanes; ++lane) {
    for (u32 slice = role.slices == 0 ? 0 : 1; slice <= role.slices; ++slice)
      most = std::max(most, bytes(role.shares_of(lane, slice)));
  }
  return most;
}

// The scratch that the copies of a split role's inputs take in one call.
u64 fetched_bytes(const Plan& plan, const RolePlan& role) {
  const u32 first_size = plan.rings[role.in_rings[0].ring].spec.size;
  const u64 reads =
      most_in_a_call(role, [](const LaneShare* first) -> u64 { return first->reads.size(); });
  u64 bytes = 0;
  for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
    const RingSpec& spec = plan.rings[role.in_rings[in_ring].ring].spec;
    const RingMode mode = plan.in_mode(role, in_ring);
    if (mode.has_body() &&
        (mode.has_remote_body || mode.is_indirect() || role.has(Trait::copies_shares)))
      bytes += fetch_bytes((spec.size == first_size ? reads : spec.size) * spec.element_bytes, 0);
  }
  return Scratch::bytes<u8>(bytes);
}

u64 scratch_of_stages(const Plan& plan, const RolePlan& role, const LaneShare* shares) {
  u64 bytes = 0;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    const LaneShare& share = *shares++;
    bytes += memory_for(plan, node, node.stage.values, share).scratch;
    for (const Format& output : node.outputs) {
      bytes += OutputView::bytes(output.bytes() / node.requirements.items * share.items.size());
    }
  }
  return bytes;
}

u64 scratch_of_split(const Plan& plan, const RolePlan& role) {
  return Scratch::bytes<LaneShare>(role.nodes.size() * (1 + role.slices)) +
         fetched_bytes(plan, role) * (role.has(Trait::sliced) ? 2 : 1) +
         most_in_a_call(
             role, [&](const LaneShare* shares) { return scratch_of_stages(plan, role, shares); });
}

u64 scratch_of_whole(const Plan& plan, const RolePlan& role) {
  const RangeLimits limits =
      role.ranged ? plan.checked.nodes[*role.ranged].range_limits : RangeLimits{};
  u64 bytes = 0;
  for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
    const RingSpec& spec = plan.rings[role.in_rings[in_ring].ring].spec;
    const u64 element = spec.element_bytes;
    if (spec.mode.in_pieces()) {
      bytes += gather_bytes(spec.pieces, spec.size * element);
    } else if (spec.mode.has_body() &&
               (plan.in_mode(role, in_ring).has_remote_body || spec.mode.is_indirect())) {
      bytes +=
          fetch_bytes((role.ranged ? limits.length : spec.size) * element, limits.lead * element);
    }
  }
  u64 piece = limits.length;
  u64 lead = limits.lead;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    bytes += node.requirements.memory.scratch;
    for (u32 port = 0; port < node.outputs.size(); ++port) {
      const u64 element = node.outputs[port].element.bytes;
      const bool maps_piece = role.ranged && node.stage.facts.is_map;
      bytes +=
          OutputView::bytes(0) +
          OutputView::bytes((maps_piece ? piece : node.requirements.capacities[port]) * element);
      if (maps_piece) bytes += Scratch::bytes<u8>(lead * element);
    }
    if (node.stage.facts.is_map || node.outputs.empty()) continue;
    piece = node.requirements.capacities[0];
    lead = 0;
  }
  return bytes;
}

bool is_pinned(const CheckedNode& node, const StageValues::ArrayMember& array) {
  return node.stage.source.is_generated && array.along == Along::blocks;
}

// The most bytes of the initial arrays that any lane caches, given `budget` bytes of shared memory.
u64 cached_bytes_within(const Plan& plan, const RolePlan& role, u64 budget) {
  const std::vector<CachedArray> cached_arrays = cached_arrays_of(
      plan, role, [&](u32 node) -> auto& { return plan.checked.nodes[node].stage.values; });
  u64 most = 0;
  for (u32 lane = 0; lane < role.lanes; ++lane) {
    u64 used = 0;
    for (const CachedArray& cached : cached_arrays) {
      const u64 bytes = cached.stretch(role.shares_of(lane), 0).bytes;
      if (used + bytes <= budget) used += bytes;
    }
    most = std::max(most, used);
  }
  return most;
}

// An upper bound on the role's state in shared memory, or 0 if the state must stay in global
// memory, as a delayed or a held record does.
u64 shared_state_bytes(const Plan& plan, const RolePlan& role) {
  if (!std::ranges::all_of(plan.first_node(role).inputs, &NodeInput::is_joined)) return 0;
  u64 bytes = 0;
  for (u32 i = 0; i < role.nodes.size(); ++i) {
    const StageFacts& facts = plan.checked.nodes[role.nodes[i]].stage.facts;
    bytes += round_up<u64>(facts.state_bytes, line_bytes) +
             round_up<u64>(u64{kept_size_of(plan, role, i)} * facts.kept_element_bytes, line_bytes);
  }
  return bytes <= max_shared_state_bytes ? bytes : 0;
}

// Sizes the role's exchange, and returns the scratch that it takes besides the inputs' heads.
u64 assign_exchange(const Plan& plan, RolePlan& role) {
  if (!role.has(Trait::exchanges)) return 0;
  u64 longest = 0;
  u64 broadcast = 0;
  for (const u32 node : role.nodes) {
    const StageMemory& memory = plan.checked.nodes[node].requirements.memory;
    longest = std::max(longest, memory.exchanged);
    broadcast = std::max(broadcast, memory.broadcast * role.units);
  }
  for (u32 in_ring = 0; role.is_mirrored() && in_ring < role.in_rings.size(); ++in_ring) {
    const RingSpec& spec = plan.rings[role.in_rings[in_ring].ring].spec;
    if (!is_fetched_in_shares(plan.in_mode(role, in_ring))) continue;
    broadcast =
        std::max(broadcast, u64{spec.size} * spec.element_bytes + role.units * vector_bytes);
  }
  if (broadcast > max_exchanged_bytes) {
    refuse(plan.name_of(role), "would broadcast " + bytes_text(broadcast) +
                                   " among its blocks, past the limit of " +
                                   bytes_text(max_exchanged_bytes));
  }
  role.broadcast_bytes = u32(broadcast);
  role.exchange_bytes = u32(Scratch::bytes<u8>(longest)) + role.units * exchange_padding;
  return Scratch::bytes<u64>(BlockExchange::mbarrier_count) + 2 * u64{role.exchange_bytes} +
         job_exchange_bytes(role.units);
}

// A stage's `SharedMemory` can lie nowhere else, and nor can the snapshot.
void assign_stage_shared(const Plan& plan, RolePlan& role, const Capacity& capacity) {
  const u64 bytes = stage_shared_bytes(plan, role);
  const u32 reserved = role.snapshot_bytes + head_allowance + scratch_slack;
  const u32 most = role.on_gpu() ? std::max(capacity.shared_bytes, reserved) - reserved : 1U << 30;
  if (bytes > most) {
    refuse(plan.name_of(role), "asks for " + bytes_text(bytes) +
                                   " of shared memory, but a block has " + bytes_text(most) +
                                   " for it; take the rest from a Scratch");
  }
  role.stage_shared_bytes = u32(bytes);
}

}  // namespace

u32 kept_size_of(const Plan& plan, const RolePlan& role, u32 stage_index) {
  const CheckedNode& node = plan.checked.nodes[role.nodes[stage_index]];
  if (!role.has(Trait::split)) return node.requirements.kept_size;
  u32 size = 0;
  for (u32 lane = 0; lane < role.lanes; ++lane) {
    size =
        std::max(size, node.stage.code->kept_size(node.stage.values.object.data(),
                                                  role.shares_of(lane)[stage_index].reads.size()));
  }
  return size;
}

u64 scratch_of(const Plan& plan, const RolePlan& role) {
  u64 bytes = role.has(Trait::split) ? scratch_of_split(plan, role) : scratch_of_whole(plan, role);
  for (const EndPlan& end : role.in_rings) {
    const RingSpec& spec = plan.rings[end.ring].spec;
    if (!spec.mode.has_stamped_body()) continue;
    bytes += Scratch::bytes<u32>(body_words(spec.size, spec.element_bytes));
  }
  if (role.on_gpu()) bytes += stage_shared_bytes(plan, role);
  return bytes + role.snapshot_bytes + OutputView::bytes(0) + scratch_slack;
}

std::vector<CachedArray> cached_arrays_of(const Plan& plan, const RolePlan& role,
                                          const ValuesOf& values_of) {
  std::vector<CachedArray> cached_arrays;
  std::vector<u32> pinned;  // by `member_at`
  u32 at = sizeof(Snapshot);
  for (u32 stage_index = 0; stage_index < role.nodes.size(); ++stage_index) {
    const CheckedNode& node = plan.checked.nodes[role.nodes[stage_index]];
    const StageValues& values = values_of(role.nodes[stage_index]);
    for (const StageValues::ArrayMember& array : values.arrays) {
      if (array.bytes->empty()) continue;
      CachedArray& cached =
          cached_arrays.emplace_back(CachedArray{array.bytes->size(),
                                                 array.bytes->size(),
                                                 at + u32{sizeof(StageHeader)} + array.offset,
                                                 u16(stage_index),
                                                 {}});
      if (is_pinned(node, array)) pinned.push_back(cached.member_at);
      if (array.along == Along::blocks && role.is_mirrored()) {
        const u32 columns = std::max(array.columns, 1U);
        cached.bytes = cached.bytes / array.size * columns *
                       part_size(divide_up(array.size, columns), role.units);
        cached.along = array.along;
      }
      if (!role.has(Trait::split) || (array.along != Along::input && array.along != Along::items))
        continue;
      const u32 count = array.along == Along::input ? plan.checked.shape_into(node).size()
                                                    : node.requirements.items;
      if (array.size % count != 0) continue;
      cached.bytes /= count;
      cached.along = array.along;
    }
    at += stage_bytes(node.stage);
  }
  std::ranges::stable_sort(cached_arrays, {}, [&](const CachedArray& cached) {
    return std::pair(std::ranges::count(pinned, cached.member_at) == 0,
                     cached.stretch(role.shares_of(0), 0).bytes);
  });
  return cached_arrays;
}

u64 matrix_bytes(const Plan& plan, const RolePlan& role) {
  u64 bytes = 0;
  for (const u32 node : role.nodes) {
    for (const StageValues::ArrayMember& array : plan.checked.nodes[node].stage.values.arrays)
      bytes += array.along == Along::items ? array.bytes->size() : 0;
  }
  return bytes;
}

bool has_pinned_arrays_on_chip(const Plan& plan, const RolePlan& role) {
  u64 bytes = 0;
  for (const u32 index : role.nodes) {
    const CheckedNode& node = plan.checked.nodes[index];
    for (const StageValues::ArrayMember& array : node.stage.values.arrays)
      bytes +=
          is_pinned(node, array) ? array.bytes->size() / (role.is_mirrored() ? role.units : 1) : 0;
  }
  return bytes <= role.array_cache_bytes;
}

bool scratch_fits_on_chip(const Plan& plan, const RolePlan& role, const Capacity& capacity) {
  return scratch_of(plan, role) + head_allowance <= capacity.shared_bytes;
}

bool fits_on_chip(const Plan& plan, const RolePlan& role, const Capacity& capacity) {
  return scratch_of(plan, role) + head_allowance + cached_bytes_within(plan, role, never) <=
         capacity.shared_bytes;
}

void assign_memory(const Plan& plan, RolePlan& role, const Capacity& capacity) {
  assign_stage_shared(plan, role, capacity);
  if (!scratch_fits_on_chip(plan, role, capacity)) role.traits &= ~Trait::copies_shares;
  if (role.has(Trait::sliced)) role.slice_bytes = u32(fetched_bytes(plan, role));
  role.scratch_bytes = scratch_of(plan, role) + assign_exchange(plan, role);
  for (const EndPlan& end : role.in_rings) {
    const RingPlan& ring = plan.rings[end.ring];
    const u32 words =
        message_words(ring.spec.mode, ring.spec.head_words(), plan.roles[ring.writer].lanes);
    role.scratch_bytes += Scratch::bytes<u64>(words);
  }
  role.scratch_bytes = round_up<u64>(role.scratch_bytes, line_bytes);
  if (!role.on_gpu()) return;
  role.shared_bytes = std::min(usual_shared_bytes + role.stage_shared_bytes, capacity.shared_bytes);
  if (role.has(Trait::multi_block)) return;
  if (role.scratch_bytes <= capacity.shared_bytes) {
    role.traits |= Trait::all_shared;
    role.shared_bytes = u32(role.scratch_bytes);
  }
  const u64 state = shared_state_bytes(plan, role);
  if (state != 0 && role.has(Trait::all_shared) &&
      role.shared_bytes + state <= capacity.shared_bytes) {
    role.traits |= Trait::shared_state;
    role.shared_bytes += u32(state);
  }
  role.array_cache_bytes =
      u32(cached_bytes_within(plan, role, capacity.shared_bytes - role.shared_bytes));
  role.shared_bytes += role.array_cache_bytes;
  if (role.array_cache_bytes != 0) role.traits |= Trait::caches_arrays;
}

void check_shares(const Plan& plan, const RolePlan& role, u32 node, const StageValues& values) {
  if (!role.has(Trait::split)) return;
  const CheckedNode& changed = plan.checked.nodes[node];
  const auto stage_index = std::ranges::find(role.nodes, node) - role.nodes.begin();
  for (u64 at = stage_index; at < role.shares.size(); at += role.nodes.size()) {
    const LaneShare& share = role.shares[at];
    const Range reads = changed.stage.code->reads(
        values.object.data(), plan.checked.shape_into(changed).part(share.items));
    if (reads.first >= share.reads.first && reads.last <= share.reads.last &&
        memory_for(plan, changed, values, share)
            .fits_in(memory_for(plan, changed, changed.stage.values, share))) {
      continue;
    }
    refuse(changed.name,
           "these settings need more of a record, or more memory, than its lanes were given; "
           "start a new run with them");
  }
}

}  // namespace headrace::detail
