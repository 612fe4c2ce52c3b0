// Live parameters: finds and loads the snapshot of a role's stages for the version that a record
// names.
//
//   word            lives in      writer      readers
//   versions[i]     grid memory   the host    the role's teams
//   snapshots[i]    grid memory   the host    the role's teams
//
// A snapshot applies from its version until a later one's. The host writes it, then its version,
// and only then lets a record name that version. It reuses an entry once every team's
// `TeamCounters::version` has passed it.
#pragma once

#include <headrace/detail/engine/role_layout.hpp>
#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/stage/parameter.hpp>
#include <headrace/detail/team/copy.hpp>

namespace headrace::detail {

inline constexpr u32 snapshot_index_bits = 8;
inline constexpr u32 max_snapshots = 1U << snapshot_index_bits;

// The start of a snapshot. The role's stages follow, each behind its `StageHeader`.
struct alignas(StageHeader) Snapshot {
  const Range* ranges;
  u32 range_count;
  u32 lead;
  u32 cached_arrays_at;  // from the snapshot's start
  u32 cached_array_count;
};

// An array parameter that a block copies into its shared memory, if there is room: all of it, or
// the part that its lane, or its block of an exchange, needs.
struct alignas(16) CachedArray {
  u64 bytes;  // in all, or for each element, item or block
  u64 all_bytes;
  u32 member_at;  // the array's pointer, from the snapshot's start
  u16 stage_index;
  Along along;

  struct Stretch {
    u64 first;
    u64 bytes;
  };

  // The bytes that a block needs, widened to whole vectors.
  HEADRACE_FN Stretch stretch(const LaneShare* shares, u32 block) const {
    Range range{0, 0};
    if (along == Along::blocks) {
      range = {block, block};
    } else if (along != Along::nothing) {
      range = along == Along::input ? shares[stage_index].reads : shares[stage_index].items;
    }
    const u64 first = lesser(range.first * bytes, all_bytes) / vector_bytes * vector_bytes;
    const u64 limit = lesser((range.last + u64{1}) * bytes, all_bytes);
    return {first, round_up<u64>(limit - first, vector_bytes)};
  }
};

// One unit's current snapshot. A snapshot's key is `version << snapshot_index_bits | index`.
template <class Config>
class Snapshots {
 public:
  // A block works from copies in its shared memory.
  HEADRACE_FN Snapshots(Config config, u32 lane, u32 block, Scratch& scratch)
      : config_(config),
        layout_(config.role_layout),
        lane_(lane),
        block_(block),
        copy_(scratch.take<u8>(gpu_code ? layout_.snapshot_bytes : 0)),
        shares_(scratch.take<LaneShare>(gpu_code ? share_count() : 0)),
        array_cache_(
            scratch.take<u8>(config.has(Trait::caches_arrays) ? layout_.array_cache_bytes : 0)) {}

  // This lane's share at each stage, if the role is split.
  HEADRACE_FN const LaneShare* shares() const { return gpu_code ? shares_ : stored_shares(); }
  // The same for each of its slices.
  HEADRACE_FN const LaneShare* slices() const {
    return config_.has(Trait::sliced) ? shares() + layout_.stage_count : nullptr;
  }
  HEADRACE_FN const Snapshot& current() const { return *reinterpret_cast<const Snapshot*>(at()); }
  HEADRACE_FN const u8* stage_data() const { return at() + sizeof(Snapshot); }

  // The key of the snapshot that applies to `version`, which the unit has read in a head.
  template <class Unit>
  HEADRACE_FN u64 find(Unit unit, u64 version) const {
    fence(Scope::system);
    unit.sync();
    u64 key = 0;
    HEADRACE_ROLLED
    for (const u32 i : unit.indices(layout_.snapshot_count)) {
      // Acquires the snapshot from the host.
      const u64 from = load_acquire<Scope::system>(layout_.versions + i);
      if (from <= version) key = greater(key, from << snapshot_index_bits | i);
    }
    return unit.max(key);
  }

  template <class Unit>
  HEADRACE_FN void adopt(Unit unit, u64 key) {
    if (key == key_) return;
    key_ = key;
    if (!gpu_code) return;
    // A block that got the key by an exchange has yet to acquire the snapshot.
    if (config_.is_mirrored()) load_acquire<Scope::system>(layout_.versions + key % max_snapshots);
    unit.sync();
    copy_aligned(unit, copy_, stored(), layout_.snapshot_bytes);
    for (const u32 i : unit.indices(share_count())) shares_[i] = stored_shares()[i];
    unit.sync();
    if (config_.has(Trait::caches_arrays)) cache_arrays(unit);
  }

 private:
  // Copies arrays into shared memory, and points the stages at the copies. A stage still indexes
  // from the whole array's start, so its pointer may lie outside the shared memory.
  template <class Unit>
  HEADRACE_FN void cache_arrays(Unit unit) const {
    const auto* cached_arrays =
        reinterpret_cast<const CachedArray*>(copy_ + current().cached_arrays_at);
    u64 used = 0;
    HEADRACE_ROLLED
    for (u32 i = 0; i < current().cached_array_count; ++i) {
      const auto [first, bytes] = cached_arrays[i].stretch(shares_, block_);
      if (used + bytes > layout_.array_cache_bytes) continue;
      const u8* array = *reinterpret_cast<const u8* const*>(stored() + cached_arrays[i].member_at);
      copy_aligned(unit, array_cache_ + used, array + first, bytes);
      u64 address = reinterpret_cast<u64>(array_cache_ + used);
      // Keeps the subtraction out of shared memory's 32 bits.
      if constexpr (gpu_code) gpu::make_opaque(address);
      if (unit.rank() == 0)
        *reinterpret_cast<u64*>(copy_ + cached_arrays[i].member_at) = address - first;
      used += bytes;
    }
    unit.sync();
  }

  HEADRACE_FN u32 share_count() const {
    return config_.has(Trait::split) ? layout_.stage_count * (1 + layout_.slices) : 0;
  }
  HEADRACE_FN const LaneShare* stored_shares() const {
    return layout_.shares + lane_ * share_count();
  }
  HEADRACE_FN const u8* stored() const {
    return layout_.snapshots + key_ % max_snapshots * layout_.snapshot_bytes;
  }
  HEADRACE_FN const u8* at() const { return gpu_code ? copy_ : stored(); }

  Config config_;
  const RoleLayout& layout_;
  u32 lane_;
  u32 block_;  // its place in the team
  u8* copy_;
  LaneShare* shares_;
  u8* array_cache_;
  u64 key_ = ~u64{0};
};

}  // namespace headrace::detail
