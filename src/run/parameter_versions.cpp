// Writes parameter snapshots, reuses those that no record needs, and assigns versions to records.
#include "run/parameter_versions.hpp"

#include <algorithm>
#include <cstring>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <thread>
#include <utility>

#include "backend/executor.hpp"
#include "backend/gpu_arrays.hpp"
#include "base/background_thread.hpp"
#include "base/settings.hpp"
#include "graph/stage_requirements.hpp"
#include "plan/shared_memory_budget.hpp"

namespace headrace::detail {
namespace {

template <class List>
List& kept_list(PlanLayout& layout, u64 size) {
  const auto list = std::make_shared<List>(size);
  layout.keep(list);
  return *list;
}

}  // namespace

ParameterVersions::ParameterVersions(std::shared_ptr<PlanLayout> layout)
    : layout_(std::move(layout)),
      plan_(layout_->plan),
      storage_(layout_->run_memory->array_storage()),
      snapshots_(kept_list<std::vector<RoleSnapshots>>(*layout_, plan_.roles.size())),
      schedules_(plan_.checked.nodes.size()),
      next_sequences_(plan_.roles.size(), never) {
  for (const CheckedNode& node : plan_.checked.nodes) {
    values_.emplace_back(node.stage.values).storage = storage_;
  }
  for (u32 role = 0; role < plan_.roles.size(); ++role) {
    const auto is_fellow_source = [&](const CheckedNode& node) {
      return node.inputs.empty() && node.component == component_of(role);
    };
    is_joined_.push_back(std::ranges::count_if(plan_.checked.nodes, is_fellow_source) > 1);
    if (plan_.roles[role].in_rings.empty()) next_sequences_[role] = 0;
    if (!plan_.is_staged(plan_.roles[role])) continue;
    snapshots_[role].is_behind_link = std::ranges::any_of(
        plan_.checked.nodes,
        [&](const CheckedNode& node) { return node.link && is_fellow_source(node); });
    snapshots_[role].entries.resize(layout_->addresses.role_layouts[role].snapshot_count);
    snapshots_[role].entries[0] = write(role, 0, {}, 0);
    snapshots_[role].entries[0].used = true;
  }
}

u32 ParameterVersions::stage_named(const std::string& name) const {
  const std::vector<CheckedNode>& nodes = plan_.checked.nodes;
  const auto node = std::ranges::find(nodes, name, &CheckedNode::name);
  if (node != nodes.end() && node->kind == CheckedNode::Kind::stage) return node - nodes.begin();
  std::vector<std::string> stages;
  for (const CheckedNode& other : nodes) {
    if (other.kind == CheckedNode::Kind::stage) stages.push_back(other.name);
  }
  throw InputError(in_quotes(name) + " is not a stage of this run" + suggestion(name, stages));
}

Settings ParameterVersions::on_host(const std::string& node, const Settings& settings) const {
  return detail::on_host(node, settings, &layout_->run_memory->main_memory(), storage_.allocate);
}

SettingsByNode ParameterVersions::with_files_read(SettingsByNode settings_by_node) const {
  for (auto& entry : settings_by_node) {
    const BoundStage& stage = plan_.checked.nodes[stage_named(entry.first)].stage;
    entry.second = on_host(entry.first, entry.second);
    BoundStage capturing = stage;
    capturing.values.storage = storage_;
    capturing.load_array = [&](const auto& vertex, const Parameter& parameter, const Value& name) {
      LoadedArray loaded = stage.load_array(vertex, parameter, name);
      for (auto& [key, value] : entry.second) {
        if (canonical(key) == parameter.name) value = loaded.numbers;
      }
      return loaded;
    };
    rebind(capturing, capturing.values, Settings(entry.second));
  }
  return settings_by_node;
}

void ParameterVersions::check(u32 node, StageValues& values) const {
  check_change(plan_.checked, plan_.checked.nodes[node], values);
  for (const RolePlan& role : plan_.roles) {
    if (std::ranges::count(role.nodes, node) != 0) check_shares(plan_, role, node, values);
  }
}

std::pair<u64, std::vector<StageValues>> ParameterVersions::current() {
  const std::scoped_lock lock(change_mutex_);
  return {latest(), values_};
}

// No record has had a version yet, so every snapshot but the first is free.
void ParameterVersions::go_on_from(u64 version, Values changed) {
  if (version == 0) return;
  latest_ = version - 1;
  for (auto& [node, values] : changed) {
    values.storage = storage_;
    check(node, values);
  }
  commit(prepare({std::unique_lock(change_mutex_), std::move(changed)}, {}, [] { return true; }),
         never);
}

ParameterVersions::Values ParameterVersions::changed_values(
    const SettingsByNode& settings_by_node) const {
  Values changed;
  for (const auto& [name, settings] : settings_by_node) {
    const u32 index = stage_named(name);
    const CheckedNode& node = plan_.checked.nodes[index];
    StageValues values = rebind(node.stage, values_[index], on_host(name, settings));
    check(index, values);
    if (!settings.empty()) changed[index] = std::move(values);
  }
  return changed;
}

u64 ParameterVersions::set(const SettingsByNode& settings_by_node, Duration timeout,
                           const std::function<bool()>& has_ended) {
  return commit(prepare_change(settings_by_node, timeout, has_ended), never);
}

ParameterVersions::PreparedChange ParameterVersions::prepare_change(
    const SettingsByNode& settings_by_node, Duration timeout,
    const std::function<bool()>& has_ended) {
  const Clock::time_point deadline = deadline_after(timeout);
  return prepare({std::unique_lock(change_mutex_), changed_values(settings_by_node)}, deadline,
                 has_ended);
}

ParameterVersions::PreparedChange ParameterVersions::prepare(
    PreparedChange change, Clock::time_point deadline, const std::function<bool()>& has_ended) {
  for (u32 role = 0; role < plan_.roles.size(); ++role) {
    const auto is_changed = [&](u32 node) { return change.changed.contains(node); };
    if (std::ranges::none_of(plan_.roles[role].nodes, is_changed)) continue;
    std::optional<u32> place;
    while (!(place = free_entry(role))) {
      if (has_ended() || Clock::now() >= deadline) {
        throw Error(plan_.name_of(plan_.roles[role]) + ": records in flight hold " +
                    number_text(max_snapshots) + " versions of its parameters; take results first");
      }
      std::this_thread::sleep_for(std::chrono::microseconds(50));
    }
    change.entry_indices[role] = *place;
  }
  for (const auto& [role, place] : change.entry_indices) {
    change.entries[role] = write(role, place, change.changed, latest_ + 1);
  }
  return change;
}

// The word that names a snapshot's version is written only now, so a change that is never committed
// leaves nothing that a later version would find.
u64 ParameterVersions::commit(PreparedChange change, u64 in_use) {
  const u64 version = latest_ + 1;
  for (const auto& [role, place] : change.entry_indices) {
    const RoleLayout& role_layout = layout_->addresses.role_layouts[role];
    layout_->team_memory(plan_.roles[role])
        .write_word(const_cast<u64*>(role_layout.versions) + place, version);
  }
  for (const auto& [node, values] : change.changed) values_[node] = values;

  const std::scoped_lock lock(mutex_);
  for (const auto& [role, place] : change.entry_indices) {
    RoleSnapshots& snapshots = snapshots_[role];
    snapshots.entries[std::exchange(snapshots.current, place)].until = version;
    snapshots.entries[place] = std::move(change.entries[role]);
    snapshots.entries[place].used = snapshots.is_behind_link;
  }
  // Every process has gone on to the version before this, so no source can begin an earlier one.
  for (RoleSnapshots& snapshots : snapshots_) {
    for (Entry& entry : snapshots.entries)
      entry.used &= entry.from <= in_use || entry.until >= version;
  }
  schedule(version, change.changed);
  latest_.store(version, std::memory_order_release);
  return version;
}

u64 ParameterVersions::last_superseded_in_use() {
  const std::scoped_lock lock(mutex_);
  return last_given_[last_given_[1] < latest_ ? 1 : 0];
}

// Acquires the earlier snapshots from each team's `store_after_reads`.
std::vector<u64> ParameterVersions::versions_held(u32 role) const {
  std::vector<u64> versions(plan_.roles[role].teams());
  for (u32 team = 0; team < versions.size(); ++team) {
    versions[team] = load_acquire<Scope::system>(
        &layout_->addresses.role_layouts[role].team_counters[team].version);
  }
  return versions;
}

// No record that the role `last` has yet to finish has an earlier version than this. A role that
// has finished all that it was sent is as far on as the roles upstream, which may have passed many
// versions without sending it a record.
u64 ParameterVersions::oldest_version_needed(u32 last) const {
  std::vector<u64> least;
  for (u32 index = 0; index <= last; ++index) {
    const RolePlan& role = plan_.roles[index];
    u64 fed = role.in_rings.empty() ? 0 : never;
    for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
      if (!plan_.input_of({index, in_ring}).is_joined()) continue;
      const u32 writer = plan_.rings[role.in_rings[in_ring].ring].writer;
      const u64 sent = layout_->produced(writer);
      const u64 finished =
          role.has(Trait::uneven) ? layout_->consumed(index, in_ring) : layout_->produced(index);
      fed = std::min(fed, finished >= sent ? least[writer] : 0);
    }
    least.push_back(std::max(fed, std::ranges::min(versions_held(index))));
  }
  return least.back();
}

std::optional<u32> ParameterVersions::free_entry(u32 role) {
  const u64 reached = oldest_version_needed(role);
  const std::vector<u64> held = versions_held(role);
  // Large lists are freed after the lock is released.
  std::vector<Entry> dead;
  const std::scoped_lock lock(mutex_);
  std::vector<Entry>& entries = snapshots_[role].entries;
  for (Entry& entry : entries) {
    const auto holds = [&](u64 version) { return entry.holds(version); };
    if (entry.until == never) continue;
    if (entry.used && (entry.until > reached || std::ranges::any_of(held, holds))) continue;
    dead.push_back(std::exchange(entry, {}));
  }
  const auto found = std::ranges::find(entries, never, &Entry::from);
  return found == entries.end() ? std::nullopt : std::optional(u32(found - entries.begin()));
}

ParameterVersions::Entry ParameterVersions::write(u32 role, u32 index, const Values& changed,
                                                  u64 version) {
  const RolePlan& planned = plan_.roles[role];
  const RoleLayout& role_layout = layout_->addresses.role_layouts[role];
  Entry entry;
  entry.from = version;
  Snapshot snapshot{};
  std::vector<u8> bytes(role_layout.snapshot_bytes);
  u8* to = bytes.data() + sizeof snapshot;
  const ValuesOf values_of = [&](u32 node) -> const StageValues& {
    return changed.contains(node) ? changed.at(node) : values_[node];
  };
  for (const u32 node : planned.nodes) {
    const BoundStage& stage = plan_.checked.nodes[node].stage;
    const StageValues& values = values_of(node);
    std::memcpy(to, &layout_->addresses.stage_headers[node], sizeof(StageHeader));
    std::ranges::copy(values.object, to + sizeof(StageHeader));
    // The usual failure here is that the GPU's memory is full.
    const auto place = [&](const std::string& name, const auto& list) {
      try {
        entry.uploads.push_back(upload(role, list, list->data(), std::span(*list).size_bytes()));
        return entry.uploads.back().memory.get();
      } catch (const DeviceFault&) {
        throw;
      } catch (const Error& error) {
        throw Error(stage.vertex.name + ": cannot place " +
                    (name.empty() ? "its tables" : "`" + name + "`") + ": " + error.what());
      }
    };
    for (const auto& [offset, size, columns, along, array, name, owner] : values.arrays) {
      const void* address = place(name, array);
      std::memcpy(to + sizeof(StageHeader) + offset, static_cast<const void*>(&address),
                  sizeof address);
    }
    to += stage_bytes(stage);
    if (!stage.has_ranges) continue;
    const std::vector<Range>& ranges = *values.ranges;
    entry.ranges_read = {&ranges, stage.code->lead_samples(values.object.data())};
    entry.ranges = values.ranges;
    const void* address = place("ranges", values.ranges);
    snapshot = {static_cast<const Range*>(address), u32(ranges.size()), entry.ranges_read.lead, 0,
                0};
  }
  if (planned.has(Trait::caches_arrays)) {
    snapshot.cached_arrays_at = u32(to - bytes.data());
    for (const CachedArray& cached : cached_arrays_of(plan_, planned, values_of)) {
      std::memcpy(to + snapshot.cached_array_count++ * sizeof cached, &cached, sizeof cached);
    }
  }
  std::memcpy(bytes.data(), &snapshot, sizeof snapshot);
  const TeamMemory& team_memory = layout_->team_memory(planned);
  team_memory.write(const_cast<u8*>(role_layout.snapshots) + index * bytes.size(), bytes.data(),
                    bytes.size());
  if (version == 0) team_memory.write_word(const_cast<u64*>(role_layout.versions), 0);
  return entry;
}

// Teams on the CPU read the host's own copy. What has not changed stays where the current snapshot
// has it.
ParameterVersions::Upload ParameterVersions::upload(u32 role,
                                                    const std::shared_ptr<const void>& original,
                                                    const void* bytes, u64 size) const {
  const RolePlan& planned = plan_.roles[role];
  if (!planned.on_gpu()) return {original, {original, bytes}};
  for (const Upload& earlier : snapshots_[role].entries[snapshots_[role].current].uploads) {
    if (earlier.original.lock() == original) return earlier;
  }
  const Memory memory = layout_->run_memory->take_for_array(planned.gpu, size);
  if (size != 0) layout_->team_memory(planned).write(memory.get(), bytes, size);
  return {original, memory};
}

// The first sequence number that none of the changed stages can have worked on. A stage behind a
// join has had only the records that all of its sources have sent, so a source that has read ahead
// does not delay a change there. A change of another process's stages reaches this one through its
// links.
u64 ParameterVersions::first_sequence_for(u32 component, const Values& changed) const {
  std::vector<u64> reached(plan_.roles.size(), never);
  u64 first = 0;
  for (u32 index = 0; index < plan_.roles.size(); ++index) {
    const RolePlan& role = plan_.roles[index];
    if (component_of(index) != component) continue;
    if (role.in_rings.empty()) reached[index] = is_joined_[index] ? next_sequences_[index] : 0;
    for (u32 in_ring = 0; in_ring < role.in_rings.size(); ++in_ring) {
      if (!plan_.input_of({index, in_ring}).is_joined()) continue;
      reached[index] =
          std::min(reached[index], reached[plan_.rings[role.in_rings[in_ring].ring].writer]);
    }
    const bool is_changed =
        std::ranges::any_of(role.nodes, [&](u32 node) { return changed.contains(node); }) ||
        (changed.empty() && role.in_rings.empty() && plan_.first_node(role).link);
    if (is_changed) first = std::max(first, reached[index]);
  }
  return first;
}

// Also drops the changes that every source has passed.
void ParameterVersions::schedule(u64 version, const Values& changed) {
  std::map<u32, u64> slowest;  // by component
  for (u32 role = 0; role < plan_.roles.size(); ++role) {
    u64& sequence = slowest.emplace(component_of(role), never).first->second;
    sequence = std::min(sequence, next_sequences_[role]);
  }
  for (const auto& [component, sequence] : slowest) {
    std::vector<VersionChange>& changes = schedules_[component].changes;
    const u64 first = first_sequence_for(component, changed);
    if (first > changes.back().sequence) {
      note_given(component, changes.back().version);
      changes.push_back({first, version});
    }
    changes.back().version = version;
    const auto later = std::ranges::upper_bound(changes, sequence, {}, &VersionChange::sequence);
    if (later != changes.begin()) changes.erase(changes.begin(), later - 1);
  }
}

// Keeps the version's snapshots until the records have passed.
void ParameterVersions::note_given(u32 component, u64 version) {
  if (version <= schedules_[component].given) return;
  schedules_[component].given = version;
  if (last_given_[1] < version) last_given_ = {last_given_[1], version};
  if (last_given_[1] > version) last_given_[0] = std::max(last_given_[0], version);
  for (u32 role = 0; role < snapshots_.size(); ++role) {
    if (component_of(role) != component) continue;
    for (Entry& entry : snapshots_[role].entries) entry.used |= entry.holds(version);
  }
}

u64 ParameterVersions::version_for(u32 source, u64 sequence,
                                   std::vector<RangesRead>& ranges_read) noexcept {
  const std::scoped_lock lock(mutex_);
  const std::vector<VersionChange>& changes = schedules_[component_of(source)].changes;
  const auto later = std::ranges::upper_bound(changes, sequence, {}, &VersionChange::sequence);
  const u64 version = (later == changes.begin() ? later : later - 1)->version;
  note_given(component_of(source), version);
  next_sequences_[source] = sequence + 1;

  const RingPlan& ring = plan_.rings[plan_.roles[source].out_rings[0].ring];
  for (u32 i = 0; i < ring.readers.size(); ++i) {
    if (!plan_.roles[ring.readers[i].role].ranged) continue;
    ranges_read[i] =
        std::ranges::find_if(snapshots_[ring.readers[i].role].entries, [&](const Entry& entry) {
          return entry.holds(version);
        })->ranges_read;
  }
  return version;
}

}  // namespace headrace::detail
