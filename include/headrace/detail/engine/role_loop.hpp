// The persistent loop: what one block, or one CPU thread, does for the length of a lease.
//
// A team's first unit, its leader, waits for records, sends results and releases slots. It hands
// the team's other units a job for each long record, and a last one that makes them leave when the
// lease has expired. It leaves only at a wait, with its ring positions and any unsent result saved,
// so a stage is never cut short and never runs twice. It takes one record in each lease if it can,
// however short the lease is.
//
// At an end marker that is no failure, each stage that gives a last result is called in turn, as if
// for one more record. The marker stays in its slot meanwhile, and is passed on after them.
#pragma once

#include <headrace/detail/engine/job_exchange.hpp>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <headrace/detail/engine/slices.hpp>
#include <headrace/detail/team/multi_block_team.hpp>

namespace headrace::detail {

// `Stages` has `run(team, call, stage_data)`, as a `Chain` does.
template <class Config, class Unit, class Stages>
class RoleLoop {
 public:
  // `index` is this unit's number within the role. `shared` is a block's shared memory.
  HEADRACE_FN RoleLoop(Config config, Stages stages, const Lease& lease, Unit unit, u32 index,
                       u8* shared)
      : config_(config),
        layout_(config.role_layout),
        stages_(stages),
        lease_(lease),
        unit_(unit),
        team_(index / config.units()),
        unit_index_(index % config.units()),
        lane_(config.has(Trait::ranged | Trait::split) ? team_ % layout_.lanes : 0),
        scratch_(shared, gpu_code ? layout_.shared_bytes - scratch_slack : 0, global(),
                 layout_.scratch_bytes, config.has(Trait::all_shared)),
        shared_memory_(take_shared_memory()),
        snapshots_(config, lane_, unit_index_, scratch_),
        shared_state_(scratch_.take<u8>(config.has(Trait::shared_state) ? layout_.state_bytes : 0)),
        exchange_(take_exchange()),
        team_scratch_(config.is_mirrored() ? scratch_.piece(job_and_message_bytes())
                                           : scratch_.global_part()),
        jobs_(unit, team_scratch_.take<u8>(config.is_mirrored() ? job_prefix_bytes() : 0),
              job_and_message_bytes(), Inputs::has_values_elsewhere(config)),
        inputs_(config, unit, team_, lane_,
                Config::may_be_multi_block || config.is_mirrored() ? team_scratch_ : scratch_),
        outputs_(config, unit, team_, lane_, shared, global()),
        wait_(unit, lease) {
    if (Config::may_be_multi_block && !config.is_mirrored()) scratch_.follow(team_scratch_);
  }

  // The stages are called from one place, since each call site inlines all their code.
  HEADRACE_FN void serve() {
    const bool is_leader = unit_index_ == 0;
    if (is_leader) load();
    if (config_.is_mirrored()) open_exchange();
    for (Job job{};;) {
      if (!is_leader || !next_job(job)) job.action = Action::leave;
      const bool uses_all_units = is_multi_block() && (job.action == Action::leave || is_long(job));
      if (uses_all_units) broadcast_job(job);
      if (config_.is_mirrored() && job.action != Action::pass) exchange_job(job);
      if (job.action == Action::leave) break;
      Call call(uses_all_units ? team_scratch_ : scratch_);
      run_job(team_of(uses_all_units ? layout_.units : 1), job, call);
      if (!is_leader) continue;
      // A stop may end a CPU thread's wait, and must not come between a result and its count.
      const bool has_followers = config_.is_mirrored() && job.action == Action::run;
      if (has_followers && !gpu_code) jobs_.await_followers(exchange_);
      send(job, call);
      if (has_followers && gpu_code) jobs_.await_followers(exchange_);
    }
    // All units must have read the job that makes them leave before the next lease overwrites it.
    if (is_multi_block()) team_of(layout_.units).sync();
    if (config_.is_mirrored()) close_exchange();
    if (is_leader) save();
  }

 private:
  using Job = detail::Job<Config::most_in_rings, Config::most_out_rings>;
  using Action = typename Job::Action;
  using Inputs = StageInputs<Config, Unit>;

  // This unit's number within the role.
  HEADRACE_FN u32 index() const { return team_ * config_.units() + unit_index_; }

  HEADRACE_FN u8* global() const {
    return layout_.scratch + (config_.is_mirrored() ? index() : team_) * layout_.scratch_bytes;
  }
  HEADRACE_FN u8* stored_state() const {
    const u32 copy = config_.is_mirrored() ? unit_index_ : config_.has(Trait::split) ? lane_ : 0;
    return layout_.state + copy * layout_.state_bytes;
  }
  HEADRACE_FN TeamCounters& team_counters() const { return layout_.team_counters[team_]; }
  HEADRACE_FN bool is_multi_block() const { return config_.has(Trait::multi_block); }

  HEADRACE_FN u32 job_prefix_bytes() const {
    return job_exchange_bytes(config_.units(), sizeof(Job));
  }
  HEADRACE_FN u32 job_and_message_bytes() const {
    return config_.is_mirrored() ? job_prefix_bytes() + Inputs::message_bytes(config_) : 0;
  }

  // This comes first in the scratch, so that on a GPU it lies in shared memory.
  HEADRACE_FN SharedMemory take_shared_memory() {
    if (!config_.has(Trait::takes_shared_memory)) return {};
    const u32 bytes = layout_.stage_shared_bytes;
    if (gpu_code) return {scratch_.take_shared(bytes), bytes};
    return {layout_.unit_memory + u64{index()} * bytes, bytes};
  }

  HEADRACE_FN BlockExchange take_exchange() {
    if (!config_.has(Trait::exchanges)) return BlockExchange({});
    u64* mbarriers = scratch_.take<u64>(BlockExchange::mbarrier_count);
    return BlockExchange({unit_index_, config_.units(),
                          scratch_.take<u8>(2 * u64{layout_.exchange_bytes}),
                          layout_.exchange_bytes, mbarriers,
                          layout_.exchange_words + 2 * u64{team_} * layout_.exchange_set_words,
                          layout_.exchange_set_words, config_.has(Trait::clustered),
                          &lease_.signals->expired.value, lease_.spins});
  }

  // A GPU's followers load the parameters now, to keep that off the first record's latency. The
  // leader changes its stored progress only after it has heard from them.
  HEADRACE_FN void open_exchange() {
    if (gpu_code && unit_index_ != 0) {
      copy_state(shared_state_, stored_state());
      snapshots_.adopt(unit_, layout_.progress[team_].snapshot);
    }
    exchange_.open(unit_, layout_.exchange_counts[index()]);
    jobs_.open(exchange_);
    if (unit_index_ == 0) jobs_.await_followers(exchange_);
  }

  HEADRACE_FN void close_exchange() const {
    unit_.sync();
    if (unit_index_ != 0) copy_state(stored_state(), shared_state_);
    if (unit_.rank() == 0) layout_.exchange_counts[index()] = exchange_.count();
    exchange_.close();
  }

  HEADRACE_FN void exchange_job(Job& job) {
    if (unit_index_ == 0) return jobs_.send(exchange_, job);
    job = jobs_.receive(exchange_);
    if (job.action != Action::leave) snapshots_.adopt(unit_, job.snapshot);
  }

  HEADRACE_FN bool is_long(const Job& job) const {
    return job.action == Action::run &&
           (!config_.has(Trait::ranged) || job.range.size() >= layout_.multi_block_from);
  }

  HEADRACE_FN auto team_of([[maybe_unused]] u32 units) {
    if constexpr (Config::may_be_multi_block) {
      const ReductionBuffer buffer{
          layout_.reduction_buffers + u64{team_} * ReductionBuffer::bytes(layout_.units),
          &reduction_phase_};
      return MultiBlockTeam<Unit, Lease>(unit_, units == 1 ? 0 : unit_index_, units,
                                         &layout_.barriers[team_].value, buffer, lease_);
    } else {
      return unit_;
    }
  }

  HEADRACE_FN void load() {
    progress_ = layout_.progress[team_];
    inputs_.load();
    outputs_.load(progress_.sending);
    copy_state(shared_state_, stored_state());
    snapshots_.adopt(unit_, progress_.snapshot);
  }

  HEADRACE_FN void copy_state(u8* to, const u8* from) const {
    if (gpu_code && config_.has(Trait::shared_state))
      copy_aligned(unit_, to, from, layout_.state_bytes);
  }

  HEADRACE_FN void save() const {
    unit_.sync();
    outputs_.save(progress_.sending);
    copy_state(stored_state(), shared_state_);
    if (unit_.rank() != 0) return;
    if (gpu_code || !progress_.ended) save_progress();
    // Only the watchdog reads this, and it guards no data.
    store_relaxed<Scope::system>(&team_counters().exited_lease, lease_.number);
    if (lease_.is_launch_mode) store_after_reads(&team_counters().exit_reason, exit_reason_);
  }

  HEADRACE_FN void save_progress() const {
    inputs_.save();
    layout_.progress[team_] = progress_;
  }

  // Hands the leader's job to the other units. The barrier passes on what the leader has acquired.
  HEADRACE_FN void broadcast_job(Job& job) {
    auto* stored = reinterpret_cast<Job*>(layout_.jobs + u64{team_} * job_bytes);
    if (unit_index_ == 0 && unit_.rank() == 0) *stored = job;
    team_of(layout_.units).sync();
    job = *stored;
    if (job.action != Action::leave) snapshots_.adopt(unit_, job.snapshot);
  }

  // Finishes the last job, and waits for the next. False once the lease has expired.
  HEADRACE_FN bool next_job(Job& job) {
    for (;;) {
      if (progress_.sending) {
        if (!outputs_.flush(wait_)) return leave(TeamCounters::has_more);
        finish_job();
      }
      if (progress_.ended) return wait_.until([] { return false; });
      if (has_record_) {
        look_up_range(job);
      } else if (!await_record(job)) {
        return false;
      }
      if (!outputs_.drops() || outputs_.has_room(job)) break;
      if (may_drop(job)) {
        drop(job);
      } else if (!wait_.until([&] { return outputs_.has_room(job) || may_drop(job); })) {
        return leave(TeamCounters::has_more);
      }
    }
    job.number = config_.has(Trait::ranged) ? progress_.range : 0;
    const bool skips_stages =
        (job.flags & (config_.has(Trait::connection_stage) ? Marker::end : Marker::any)) != 0;
    if (skips_stages || is_last_result(job)) job.pieces = 1;
    job.action = skips_stages || job.number >= job.pieces ? Action::pass : Action::run;
    if (config_.has(Trait::sent_ranges) && job.action == Action::run) {
      job.range = is_last_result(job) ? Range{} : inputs_.sent_range(job);
    }
    return true;
  }

  // Before a join, a record is dropped only if a later one is there. A join that got no word of the
  // newest records would hold up the stream that brings the next.
  HEADRACE_FN bool may_drop(const Job& job) {
    return (job.flags & Marker::end) == 0 &&
           (!config_.has(Trait::feeds_join) || inputs_.has_next());
  }

  HEADRACE_FN bool leave(u32 exit_reason) {
    exit_reason_ |= exit_reason;
    return false;
  }

  // Waits for room and for the next record. Whatever does not need the record is done before it
  // arrives, to keep that off its latency.
  HEADRACE_FN bool await_record(Job& job) {
    const bool must_leave = (exit_reason_ & TeamCounters::worked) != 0 && wait_.over();
    if (must_leave && !lease_.is_launch_mode) return false;
    // A loop may have no room until what it has sent back is taken in.
    if (!inputs_.await_delays(wait_, progress_)) return false;
    if (!outputs_.drops() && !wait_.until([&] { return outputs_.has_room(job); })) {
      return leave(TeamCounters::has_more);
    }
    look_up_range(job);
    if (!inputs_.await(wait_)) return false;
    if (must_leave) return leave(TeamCounters::has_more);

    inputs_.update_held(team_counters());
    const u64 version = inputs_.match(job, progress_);
    if ((job.flags & Marker::cut) != 0 && !inputs_.await_held_ends(wait_, team_counters()))
      return false;
    if (config_.has(Trait::live) && version > progress_.version) [[unlikely]] {
      progress_.version = version;
      progress_.snapshot = snapshots_.find(unit_, progress_.version);
      snapshots_.adopt(unit_, progress_.snapshot);
      look_up_range(job);
      if (unit_.rank() == 0) store_after_reads(&team_counters().version, progress_.version);
    }
    job.snapshot = progress_.snapshot;
    if (config_.has(Trait::sent_ranges)) job.pieces = inputs_.head(0).payload.pieces;
    if (config_.has(Trait::gives_last_results)) begin_last_result(job);
    has_record_ = true;
    return true;
  }

  HEADRACE_FN bool is_last_result(const Job& job) const {
    return config_.has(Trait::gives_last_results) && job.last_result != 0;
  }

  // Turns an end marker into a job for the next last result, if one is due. That takes the next
  // sequence number.
  HEADRACE_FN void begin_last_result(Job& job) {
    job.last_result = 0;
    if ((job.flags & (Marker::end | Marker::failure)) != Marker::end) [[likely]]
      return;
    while (progress_.last_results < layout_.last_results && (job.flags & Marker::cut) != 0 &&
           load_acquire<Scope::system>(layout_.goes_on + progress_.last_results) != 0) {
      ++progress_.last_results;
    }
    if (progress_.last_results == layout_.last_results || progress_.next_sequence == 0) return;
    job.last_result = ++progress_.last_results;
    job.flags = RecordFlag::partial;
    progress_.matched_inputs = 0;
    unit_.sync();
    if (unit_.rank() == 0) inputs_.head(job.header_input).header.sequence = progress_.next_sequence;
    unit_.sync();
  }

  HEADRACE_FN void look_up_range(Job& job) const {
    if (config_.has(Trait::sent_ranges)) return;
    job.pieces = 1;
    if (config_.has(Trait::split)) job.range = snapshots_.shares()->reads;
    if (!config_.has(Trait::ranged)) return;
    const Snapshot& snapshot = snapshots_.current();
    job.pieces = snapshot.range_count;
    if (progress_.range < job.pieces) job.range = snapshot.ranges[progress_.range];
  }

  // On the CPU, prefetches the next range while this one is worked on and sent. A core that asked
  // for both halves at once would stall until most had arrived.
  HEADRACE_FN void prefetch_next_range(const Job& job, u32 half) const {
    if (!config_.has(Trait::ranged) || config_.has(Trait::sent_ranges)) return;
    if (job.number == lane_ && half == 0) {
      inputs_.prefetch_range(job, job.range, 0);
      inputs_.prefetch_range(job, job.range, 1);
    }
    const u32 next = job.number + layout_.lanes;
    if (next < job.pieces) inputs_.prefetch_range(job, snapshots_.current().ranges[next], half);
  }

  template <class Team>
  HEADRACE_FN void run_job(Team team, const Job& job, Call& call) {
    call.header = &inputs_.head(job.header_input).header;
    call.sequence = call.header->sequence;
    mark(Moment::arrived, call.sequence);
    call.flags = job.flags;
    call.feeds_join = config_.has(Trait::feeds_join);
    if (config_.has(Trait::connection_stage)) call.flags |= carried_flags(job);
    call.is_split = config_.has(Trait::split);
    if (call.is_split) call.shares = snapshots_.shares();
    if (job.action == Action::run) {
      if (!gpu_code) call.reader_state = &inputs_.first_reader_state();
      if (!gpu_code && team.size() == 1) prefetch_next_range(job, 0);
      call.stage_log = layout_.stage_log;
      call.state = config_.has(Trait::shared_state) ? shared_state_ : stored_state();
      call.shared_memory = shared_memory_;
      if (config_.has(Trait::exchanges)) call.exchange = &exchange_;
      if (config_.has(Trait::gives_last_results)) call.last_result = job.last_result;
      if (config_.has(Trait::ranged | Trait::split)) call.offset = job.range.first;
      if (config_.has(Trait::ranged)) call.number = job.number;
      run_stages(team, job, call);
      if (!gpu_code && team.size() == 1) prefetch_next_range(job, 1);
      mark(Moment::all_stages, call.header->sequence);
    }
    if (config_.is_mirrored() && unit_index_ != 0) return;
    outputs_.pack(team, job, call);
    mark(Moment::packed, call.header->sequence);
  }

  template <class Team>
  HEADRACE_FN void run_stages(Team team, const Job& job, Call& call) {
    Slices<Config, Unit> slices(config_, inputs_, job, snapshots_.slices(), call);
    if (config_.has(Trait::sliced)) {
      slices.begin(team);
    } else {
      inputs_.fetch(team, job, snapshots_.current().lead, call);
    }
    for (bool has_more = true; has_more;) {
      mark(Moment::fetched, call.header->sequence);
      if constexpr (!gpu_code) outputs_.offer_ring_places(job, call);
      stages_.run(team, call, snapshots_.stage_data());
      has_more = config_.has(Trait::sliced) && slices.advance(team, outputs_);
    }
  }

  // Only the first thread's flags reach a head.
  HEADRACE_FN u32 carried_flags(const Job& job) const {
    return unit_index_ == 0 && (job.flags & Marker::end) == 0 ? progress_.carried_flags : 0;
  }

  HEADRACE_FN void send(const Job& job, const Call& call) {
    progress_.ends = (call.flags & Marker::end) != 0;
    progress_.is_last_range =
        !config_.has(Trait::ranged) || progress_.ends || job.number + layout_.lanes >= job.pieces;
    progress_.emits = call.emits;
    progress_.repeats = call.repeats || is_last_result(job);
    if (call.emits) outputs_.send(job, progress_.is_last_range, progress_.ends);
    mark(Moment::sent, call.header->sequence);
    progress_.sending = true;
    progress_.is_cut = (call.flags & Marker::cut) != 0;
    if (!progress_.ends) progress_.next_sequence = call.header->sequence + 1;
    inputs_.count_unmatched(progress_.ends ? 0 : progress_.matched_inputs);
    if (!config_.has(Trait::connection_stage) || progress_.ends) return;
    progress_.carried_flags = call.emits ? 0 : call.flags & RecordFlag::after_loss;
    if (!outputs_.drops()) progress_.dropped = call.remainder;
  }

  HEADRACE_FN void drop(const Job& job) {
    if ((job.flags & Marker::absent) == 0) {
      ++progress_.dropped;
      progress_.carried_flags = RecordFlag::after_loss;
    }
    progress_.sending = progress_.is_last_range = true;
    progress_.emits = progress_.repeats = progress_.ends = false;
  }

  HEADRACE_FN void finish_job() {
    unit_.sync();
    progress_.sending = false;
    progress_.range += layout_.lanes;
    if (!progress_.is_last_range) return;
    progress_.range = lane_;
    has_record_ = false;
    exit_reason_ |= TeamCounters::worked;
    progress_.ended = progress_.ends;
    if (progress_.emits && !progress_.ends) progress_.produced += layout_.replicas;
    // The host may read them from now on, so later leases leave them alone.
    if (!gpu_code && progress_.ended) save_progress();
    if (unit_.rank() == 0) store_counters();
    if (progress_.ends) return inputs_.abandon_delays();
    if (!progress_.repeats) inputs_.release(progress_.matched_inputs, team_counters());
    if (progress_.emits) outputs_.advance();
  }

  HEADRACE_FN void store_counters() const {
    if (config_.has(Trait::connection_stage))
      store_after_reads(&team_counters().dropped, progress_.dropped);
    store_after_reads(&team_counters().produced,
                      progress_.produced | (progress_.ended ? TeamCounters::ended : 0));
    if (config_.has(Trait::gives_last_results) && progress_.last_results == layout_.last_results)
      store_release(&team_counters().is_flushed, 1);  // the host must then see `produced` too
    if (gpu_code && lane_ == 0) {
      store_relaxed<Scope::gpu>(&lease_.signals->last_result.value, progress_.produced);
    }
  }

  Config config_;
  const RoleLayout& layout_;
  Stages stages_;
  const Lease& lease_;
  Unit unit_;
  u32 team_;
  u32 unit_index_;
  u32 lane_;
  Scratch scratch_;
  SharedMemory shared_memory_;
  Snapshots<Config> snapshots_;
  u8* shared_state_;
  BlockExchange exchange_;
  Scratch team_scratch_;  // what all units of the team can reach, or get by `jobs_`
  JobExchange<Job, Unit> jobs_;
  Inputs inputs_;
  StageOutputs<Config, Unit> outputs_;
  LeaseWait<Unit> wait_;
  TeamProgress progress_{};
  u32 reduction_phase_ = 0;
  u32 exit_reason_ = 0;
  bool has_record_ = false;
};

}  // namespace headrace::detail
