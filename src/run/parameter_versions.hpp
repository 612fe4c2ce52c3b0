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

// What a stage with ranges reads of a record under one version. It stays valid until the source has
// moved on to a later one.
struct Reading {
  const std::vector<Range>* ranges = nullptr;  // null for all of it
  u32 lead = 0;
};

class ParameterVersions {
 public:
  // Writes version 0.
  explicit ParameterVersions(std::shared_ptr<PlanLayout> layout);

  // See `Run::set`. `has_ended` is asked while it waits.
  u64 set(const SettingsByNode& settings_by_node, Duration timeout,
          const std::function<bool()>& has_ended);

  // The two halves of `set`, between which processes agree. A draft has passed every check, changes
  // nothing, and keeps other changes waiting. `in_use` is the greatest of all processes' next call.
  struct Draft;
  Draft draft(const SettingsByNode& settings_by_node, Duration timeout,
              const std::function<bool()>& has_ended);
  u64 enact(Draft draft, u64 in_use);
  // The last version before the latest that a source of this process has given to a record.
  u64 last_superseded_in_use();
  // With each array's numbers in place of its file's name. Throws `InputError`.
  SettingsByNode with_files_read(SettingsByNode settings_by_node) const;

  u64 latest() const { return latest_.load(std::memory_order_acquire); }

  // Whether a source that last got `version` need not ask again.
  bool is_settled(u32 source, u64 version) const {
    return !has_partner_[source] && latest() == version;
  }

  // The version for a record of the source with this role, and the `readings` of its ring's
  // readers. Sources that are joined give the same version to the same sequence number.
  u64 stamp(u32 source, u64 sequence, std::vector<Reading>& readings) noexcept;
  // The same for a record from another process. It keeps its version, unless a source that it is
  // joined with has been given another for its sequence number.
  u64 pass_on(u32 link, const Header& header, std::vector<Reading>& readings) noexcept {
    if (!has_partner_[link]) return header.version;
    const std::scoped_lock lock(mutex_);
    return look_up(link, header.sequence, header.version, readings);
  }

 private:
  // A list, in the memory of a role's teams.
  struct Upload {
    u8* address;
    u64 capacity;
    std::shared_ptr<const void> original;
  };

  struct Entry {
    u64 from = never;  // if it is free
    u64 until = never;
    bool used = false;  // by a record, or behind a link perhaps by one that is yet to come
    Reading reading;
    std::vector<std::shared_ptr<Upload>> uploads;
  };

  struct Book {
    std::vector<Entry> entries;
    u32 current = 0;
    bool is_behind_link = false;
    std::vector<std::shared_ptr<Upload>> pool;
  };

  // The records from `sequence` on have this version.
  struct Turn {
    u64 sequence;
    u64 version;
  };

  struct Schedule {
    u64 frontier = 0;  // the first sequence number that has no version yet
    std::vector<Turn> turns{{0, 0}};

    bool turns_to(u64 version, u64 sequence) const {
      return sequence >= frontier && turns.back().version < version;
    }
  };

  using Values = std::map<u32, StageValues>;  // by node

  u32 stage_named(const std::string& name) const;
  Values changed_values(const SettingsByNode& settings_by_node) const;
  std::vector<u64> versions_held(u32 role) const;
  u64 least_to_come(u32 last) const;
  std::optional<u32> free_entry(u32 role);
  Entry write(u32 role, u32 index, const Values& changed, u64 version);
  const u8* upload(u32 role, Entry& entry, const std::shared_ptr<const void>& original,
                   const void* bytes, u64 size);
  void prepare_schedules(u64 version);
  u64 look_up(u32 source, u64 sequence, u64 offered, std::vector<Reading>& readings);
  u32 component_of(u32 role) const { return plan_.first_node(plan_.roles[role]).component; }

  std::shared_ptr<PlanLayout> layout_;
  const Plan& plan_;
  std::vector<bool> has_partner_;  // by role
  std::atomic<u64> latest_ = 0;

  std::mutex setting_;               // held throughout a `set`
  std::vector<StageValues> values_;  // by node

  std::mutex mutex_;                 // never held across a copy
  std::vector<Book> books_;          // by role
  std::vector<Schedule> schedules_;  // by component
  std::vector<u64> next_sequences_;  // by role, for sources
  std::array<u64, 2> last_given_{};  // the last two versions that its own sources began to use
};

struct ParameterVersions::Draft {
  std::unique_lock<std::mutex> one_at_a_time;
  Values changed;
  std::map<u32, u32> places = {};  // both by role
  std::map<u32, Entry> entries = {};
};

}  // namespace headrace::detail
