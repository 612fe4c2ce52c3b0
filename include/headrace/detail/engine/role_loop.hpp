// The resident loop: what one block, or one CPU thread, does for the length of a lease.
//
// A team's first unit waits, sends and releases. It calls the team's other units in for a long
// record, and sends them home when the lease is over. It leaves only at a wait, with its places and
// any unsent result saved, so a stage is never cut short and never runs twice. It takes one record
// in each lease if it can, however short that is.
#pragma once

#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <headrace/detail/engine/stage_inputs.hpp>
#include <headrace/detail/engine/stage_outputs.hpp>
#include <headrace/detail/team/multi_block_team.hpp>

namespace headrace::detail {

// `Stages` has `run(team, call, links)`, as a `Chain` does.
template <class Form, class Unit, class Stages>
class Role {
 public:
  // `index` is this unit's number within the role. `near` is a block's shared memory.
  HEADRACE_FN Role(Form form, Stages stages, const Lease& lease, Unit unit, u32 index, u8* near)
      : form_(form),
        wiring_(form.wiring),
        stages_(stages),
        lease_(lease),
        unit_(unit),
        team_(Form::may_be_wide ? index / wiring_.units : index),
        member_(Form::may_be_wide ? index % wiring_.units : 0),
        lane_(form.has(Trait::ranged | Trait::split) ? team_ % wiring_.lanes : 0),
        scratch_(near, gpu_code ? wiring_.near_bytes - scratch_slack : 0, far(),
                 wiring_.scratch_bytes, form.has(Trait::near_only)),
        snapshots_(form, lane_, scratch_),
        near_state_(scratch_.take<u8>(form.has(Trait::near_state) ? wiring_.state_bytes : 0)),
        shared_(scratch_.far_part()),
        intake_(form, unit, team_, lane_, Form::may_be_wide ? shared_ : scratch_),
        dispatch_(form, unit, team_, lane_, near, far()),
        watch_(unit, lease) {
    if (Form::may_be_wide) scratch_.follow(shared_);
  }

  // The stages are called from one place, since each call is a copy of their code.
  HEADRACE_FN void serve() {
    const bool leads = member_ == 0;
    if (leads) load();
    for (Job job{};;) {
      if (!leads || !next_job(job)) job.action = Action::leave;
      const bool together = is_wide() && (job.action == Action::leave || is_long(job));
      if (together) share(job);
      if (job.action == Action::leave) break;
      Call call(together ? shared_ : scratch_);
      work(team_of(together ? wiring_.units : 1), job, call);
      if (leads) send(job, call);
    }
    // All must have read their dismissal before the next lease writes a job.
    if (is_wide()) team_of(wiring_.units).sync();
    if (leads) save();
  }

 private:
  using Job = detail::Job<Form::most_inlets, Form::most_outlets>;
  using Action = typename Job::Action;

  HEADRACE_FN u8* far() const { return wiring_.scratch + team_ * wiring_.scratch_bytes; }
  HEADRACE_FN Tally& tally() const { return wiring_.tallies[team_]; }
  HEADRACE_FN bool is_wide() const { return form_.has(Trait::wide); }

  HEADRACE_FN bool is_long(const Job& job) const {
    return job.action == Action::run &&
           (!form_.has(Trait::ranged) || job.range.size() >= wiring_.wide_from);
  }

  HEADRACE_FN auto team_of([[maybe_unused]] u32 units) {
    if constexpr (Form::may_be_wide) {
      const Board board{wiring_.boards + u64{team_} * Board::bytes(wiring_.units), &wide_turn_};
      return WideTeam<Unit>(unit_, member_, units, &wiring_.barriers[team_].value, board, lease_);
    } else {
      return unit_;
    }
  }

  HEADRACE_FN void load() {
    progress_ = wiring_.progress[team_];
    intake_.load();
    dispatch_.load(progress_.sending);
    copy_state(near_state_, wiring_.state);
    snapshots_.adopt(unit_, progress_.snapshot);
  }

  HEADRACE_FN void copy_state(u8* to, const u8* from) const {
    if (gpu_code && form_.has(Trait::near_state))
      copy_aligned(unit_, to, from, wiring_.state_bytes);
  }

  HEADRACE_FN void save() const {
    unit_.sync();
    dispatch_.save(progress_.sending);
    copy_state(wiring_.state, near_state_);
    if (unit_.rank() != 0) return;
    intake_.save();
    wiring_.progress[team_] = progress_;
    // Only the watchdog reads this, and nothing on the strength of it.
    store_relaxed<Scope::system>(&tally().left, lease_.number);
    if (lease_.stepwise) store_after_reads(&tally().parting, parting_);
  }

  // The barrier passes on what the first unit has acquired.
  HEADRACE_FN void share(Job& job) {
    auto* shared = reinterpret_cast<Job*>(wiring_.jobs + u64{team_} * job_bytes);
    if (member_ == 0 && unit_.rank() == 0) *shared = job;
    team_of(wiring_.units).sync();
    job = *shared;
    if (job.action != Action::leave) snapshots_.adopt(unit_, job.snapshot);
  }

  // Finishes the last job, and waits for the next. False once the lease is over.
  HEADRACE_FN bool next_job(Job& job) {
    for (;;) {
      if (progress_.sending) {
        if (!dispatch_.flush(watch_)) return leave(Tally::has_more);
        finish_job();
      }
      if (progress_.ended) return watch_.until([] { return false; });
      if (in_hand_) {
        look_up_range(job);
      } else if (!await_record(job)) {
        return false;
      }
      if (!dispatch_.drops() || dispatch_.has_room(job)) break;
      if (may_drop(job)) {
        drop(job);
      } else if (!watch_.until([&] { return dispatch_.has_room(job) || may_drop(job); })) {
        return leave(Tally::has_more);
      }
    }
    job.number = form_.has(Trait::ranged) ? progress_.range : 0;
    const bool passes = (job.flags & (form_.has(Trait::raw) ? Marker::end : Marker::any)) != 0;
    if (passes) job.pieces = 1;
    job.action = passes || job.number >= job.pieces ? Action::pass : Action::run;
    if (form_.has(Trait::sent_ranges) && job.action == Action::run) {
      job.range = intake_.sent_range(job);
    }
    return true;
  }

  // A join that heard nothing of the newest records would hold up the stream that brings the next.
  HEADRACE_FN bool may_drop(const Job& job) {
    return (job.flags & Marker::end) == 0 && (!form_.has(Trait::feeds_join) || intake_.has_next());
  }

  HEADRACE_FN bool leave(u32 parting) {
    parting_ |= parting;
    return false;
  }

  // All that can be done before the record is there, is.
  HEADRACE_FN bool await_record(Job& job) {
    const bool spent = (parting_ & Tally::worked) != 0 && watch_.over();
    if (spent && !lease_.stepwise) return false;
    // A loop may have no room until what it has sent back is taken in.
    if (!intake_.await_delays(watch_, progress_)) return false;
    if (!dispatch_.drops() && !watch_.until([&] { return dispatch_.has_room(job); })) {
      return leave(Tally::has_more);
    }
    look_up_range(job);
    if (!intake_.await(watch_)) return false;
    if (spent) return leave(Tally::has_more);

    intake_.match(job, progress_);
    const Head& head = intake_.head(job.leading);
    if (form_.has(Trait::live) && head.header.version > progress_.version) [[unlikely]] {
      progress_.version = head.header.version;
      progress_.snapshot = snapshots_.find(unit_, progress_.version);
      snapshots_.adopt(unit_, progress_.snapshot);
      look_up_range(job);
      if (unit_.rank() == 0) store_after_reads(&tally().version, progress_.version);
    }
    job.snapshot = progress_.snapshot;
    if (form_.has(Trait::sent_ranges)) job.pieces = head.frame.pieces;
    in_hand_ = true;
    return true;
  }

  HEADRACE_FN void look_up_range(Job& job) const {
    if (form_.has(Trait::sent_ranges)) return;
    job.pieces = 1;
    if (form_.has(Trait::split)) job.range = snapshots_.shares()->reads;
    if (!form_.has(Trait::ranged)) return;
    const Snapshot& snapshot = snapshots_.current();
    job.pieces = snapshot.range_count;
    if (progress_.range < job.pieces) job.range = snapshot.ranges[progress_.range];
  }

  // The next range comes out of memory while this one is searched and sent. A core that asked for
  // both halves at once would stall until most had come.
  HEADRACE_FN void look_ahead(const Job& job, u32 half) const {
    if (!form_.has(Trait::ranged) || form_.has(Trait::sent_ranges)) return;
    if (job.number == lane_ && half == 0) {
      intake_.anticipate(job, job.range, 0);
      intake_.anticipate(job, job.range, 1);
    }
    const u32 next = job.number + wiring_.lanes;
    if (next < job.pieces) intake_.anticipate(job, snapshots_.current().ranges[next], half);
  }

  template <class Team>
  HEADRACE_FN void work(Team team, const Job& job, Call& call) {
    call.header = &intake_.head(job.leading).header;
    call.sequence = call.header->sequence;
    mark(Moment::arrived, call.sequence);
    call.flags = job.flags;
    call.feeds_join = form_.has(Trait::feeds_join);
    if (form_.has(Trait::raw)) call.flags |= late_flags(job);
    call.is_split = form_.has(Trait::split);
    if (call.is_split) call.shares = snapshots_.shares();
    if (job.action == Action::run) {
      if (!gpu_code) call.place = &intake_.first_place();
      if (!gpu_code && team.size() == 1) look_ahead(job, 0);
      call.journal = wiring_.journal;
      call.state = form_.has(Trait::near_state) ? near_state_ : wiring_.state;
      if (form_.has(Trait::ranged | Trait::split)) call.offset = job.range.first;
      if (form_.has(Trait::ranged)) call.number = job.number;
      intake_.fetch(team, job, snapshots_.current().lead, call);
      mark(Moment::fetched, call.header->sequence);
      stages_.run(team, call, snapshots_.links());
      if (!gpu_code && team.size() == 1) look_ahead(job, 1);
      mark(Moment::all_stages, call.header->sequence);
    }
    dispatch_.pack(team, job, call);
    mark(Moment::packed, call.header->sequence);
  }

  // Only the first thread's flags reach a head.
  HEADRACE_FN u32 late_flags(const Job& job) const {
    return member_ == 0 && (job.flags & Marker::end) == 0 ? progress_.late_flags : 0;
  }

  HEADRACE_FN void send(const Job& job, const Call& call) {
    progress_.ends = (call.flags & Marker::end) != 0;
    progress_.last =
        !form_.has(Trait::ranged) || progress_.ends || job.number + wiring_.lanes >= job.pieces;
    progress_.emits = call.emits;
    progress_.repeats = call.repeats;
    if (call.emits) dispatch_.send(job, progress_.last, progress_.ends);
    mark(Moment::sent, call.header->sequence);
    progress_.sending = true;
    progress_.previous = call.header->sequence + 1;
    intake_.count_unmatched(progress_.ends ? 0 : progress_.taken);
    if (!form_.has(Trait::raw) || progress_.ends) return;
    progress_.late_flags = call.emits ? 0 : call.flags & RecordFlag::after_loss;
    if (!dispatch_.drops()) progress_.dropped = call.remainder;
  }

  HEADRACE_FN void drop(const Job& job) {
    if ((job.flags & Marker::absent) == 0) {
      ++progress_.dropped;
      progress_.late_flags = RecordFlag::after_loss;
    }
    progress_.sending = progress_.last = true;
    progress_.emits = progress_.repeats = progress_.ends = false;
  }

  HEADRACE_FN void finish_job() {
    unit_.sync();
    progress_.sending = false;
    progress_.range += wiring_.lanes;
    if (!progress_.last) return;
    progress_.range = lane_;
    in_hand_ = false;
    parting_ |= Tally::worked;
    progress_.ended = progress_.ends;
    if (progress_.emits && !progress_.ends) progress_.produced += wiring_.replicas;
    if (unit_.rank() == 0) report();
    if (progress_.ends) return intake_.abandon_delays();
    if (!progress_.repeats) intake_.release(progress_.taken, tally());
    if (progress_.emits) dispatch_.advance();
  }

  HEADRACE_FN void report() const {
    if (form_.has(Trait::raw)) store_after_reads(&tally().dropped, progress_.dropped);
    store_after_reads(&tally().produced, progress_.produced | (progress_.ended ? Tally::ended : 0));
    if (gpu_code && lane_ == 0) {
      store_relaxed<Scope::gpu>(&lease_.control->pulse.value, progress_.produced);
    }
  }

  Form form_;
  const Wiring& wiring_;
  Stages stages_;
  const Lease& lease_;
  Unit unit_;
  u32 team_;
  u32 member_;
  u32 lane_;
  Scratch scratch_;
  Snapshots<Form> snapshots_;
  u8* near_state_;
  Scratch shared_;  // what all units of the team can reach
  Intake<Form, Unit> intake_;
  Dispatch<Form, Unit> dispatch_;
  Watch<Unit> watch_;
  Progress progress_{};
  u32 wide_turn_ = 0;
  u32 parting_ = 0;
  bool in_hand_ = false;
};

}  // namespace headrace::detail
