// The versions of a run's parameters: writes them where teams find them, and says which one a
// record gets. The protocol is in detail/engine/parameter_snapshots.hpp.
#pragma once

#include <array>
#include <atomic>
#include <functional>
#include <headrace/status.hpp>
#include <map>
#include <mutex>
#include <vector>

#include "backend/plan_layout.hpp"
#include "base/packed_settings.hpp"

namespace headrace::detail {

// The parts of a record that a stage with ranges reads under one version. They stay valid until the
// source has moved on to a later version.
struct RangesRead {
  const std::vector<Range>* ranges = nullptr;  // null for all of it
  u32 lead = 0;
};

class ParameterVersions {
 public:
  using Values = std::map<u32, StageValues>;  // by node

  // Writes version 0.
  explicit ParameterVersions(std::shared_ptr<PlanLayout> layout);

  // See `Run::set`. While it waits for a free snapshot, it gives up if `has_ended()`.
  u64 set(const SettingsByNode& settings_by_node, Duration timeout,
          const std::function<bool()>& has_ended);

  // `set` as a two-phase commit, so that processes can agree in between. A prepared change has
  // passed every check, has no effect yet, and keeps other changes waiting. `in_use` is the
  // greatest `last_superseded_in_use()` of all processes.
  struct PreparedChange;
  PreparedChange prepare_change(const SettingsByNode& settings_by_node, Duration timeout,
                                const std::function<bool()>& has_ended);
  u64 commit(PreparedChange change, u64 in_use);
  // The last version before the latest that a source of this process has given to a record.
  u64 last_superseded_in_use();
  // Replaces each array's file name with the numbers in that file, and each array on a GPU with a
  // copy on the host. Throws `InputError`.
  SettingsByNode with_files_read(SettingsByNode settings_by_node) const;

  // The latest version, and its values by node.
  std::pair<u64, std::vector<StageValues>> current();
  // For a plan that has had no record, and follows one that has reached `version`. Some nodes may
  // have other values by now. Throws `InputError`.
  void go_on_from(u64 version, Values changed);

  u64 latest() const { return latest_.load(std::memory_order_acquire); }

  // Whether a source that last got `version` may use it again without calling `version_for`.
  bool is_current(u32 source, u64 version) const {
    return !is_joined_[source] && latest() == version;
  }

  // Returns the version for a record of the source with this role, and sets `ranges_read` for each
  // reader of its ring. Sources that are joined follow one schedule.
  u64 version_for(u32 source, u64 sequence, std::vector<RangesRead>& ranges_read) noexcept;
  // The same for a record from another process. It keeps its version, unless it is joined with
  // another source's.
  u64 version_for_forwarded(u32 link, const Header& header,
                            std::vector<RangesRead>& ranges_read) noexcept {
    return is_joined_[link] ? version_for(link, header.sequence, ranges_read) : header.version;
  }

 private:
  // An array or a list of ranges, where a role's teams read it. The host's copy may go first.
  struct Upload {
    std::weak_ptr<const void> original;
    std::shared_ptr<const void> memory;
  };

  // The host's view of one snapshot, which holds for the versions in [from, until).
  struct Entry {
    u64 from = never;  // if it is free
    u64 until = never;
    bool used = false;  // by a record; behind a link, perhaps by one that has yet to arrive
    RangesRead ranges_read;
    std::shared_ptr<const std::vector<Range>> ranges;  // that `ranges_read` points at
    std::vector<Upload> uploads;

    bool holds(u64 version) const { return from <= version && version < until; }
  };

  struct RoleSnapshots {
    std::vector<Entry> entries;
    u32 current = 0;
    bool is_behind_link = false;
  };

  // The records from `sequence` on have this version.
  struct VersionChange {
    u64 sequence;
    u64 version;
  };

  // Which version each sequence number has, in one connected component of the graph. A source may
  // have run ahead of a change, so a join takes the latest version among its inputs.
  struct Schedule {
    std::vector<VersionChange> changes{{0, 0}};
    u64 given = 0;  // the latest version that a record has, or is bound to get
  };

  u32 stage_named(const std::string& name) const;
  Settings on_host(const std::string& node, const Settings& settings) const;
  void check(u32 node, StageValues& values) const;
  PreparedChange prepare(PreparedChange change, Clock::time_point deadline,
                         const std::function<bool()>& has_ended);
  Values changed_values(const SettingsByNode& settings_by_node) const;
  std::vector<u64> versions_held(u32 role) const;
  u64 oldest_version_needed(u32 last) const;
  std::optional<u32> free_entry(u32 role);
  Entry write(u32 role, u32 index, const Values& changed, u64 version);
  Upload upload(u32 role, const std::shared_ptr<const void>& original, const void* bytes,
                u64 size) const;
  u64 first_sequence_for(u32 component, const Values& changed) const;
  void schedule(u64 version, const Values& changed);
  void note_given(u32 component, u64 version);
  u32 component_of(u32 role) const { return plan_.first_node(plan_.roles[role]).component; }

  std::shared_ptr<PlanLayout> layout_;
  const Plan& plan_;
  const ArrayStorage storage_;
  std::vector<bool> is_joined_;  // by role: its component has several sources
  std::atomic<u64> latest_ = 0;

  std::mutex change_mutex_;          // held throughout a `set`
  std::vector<StageValues> values_;  // by node

  std::mutex mutex_;                       // never held across a copy
  std::vector<RoleSnapshots>& snapshots_;  // by role; the layout keeps them, for the teams
  std::vector<Schedule> schedules_;        // by component
  std::vector<u64> next_sequences_;        // by role, for sources that are joined
  std::array<u64, 2> last_given_{};  // the last two versions that its own sources began to use
};

struct ParameterVersions::PreparedChange {
  std::unique_lock<std::mutex> one_at_a_time;
  Values changed;
  std::map<u32, u32> entry_indices = {};  // both by role
  std::map<u32, Entry> entries = {};
};

}  // namespace headrace::detail
