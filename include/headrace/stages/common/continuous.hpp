// What the stages with `continuous` share: a stream's records are pieces of one endless signal.
//
// Such a stage has a `StreamState` as its state. One that looks back at earlier samples also has a
// `Kept` of them, and then needs only `History::join`:
//
//   u32 kept_size(u32 size) const { return length; }
//   u64 scratch_bytes(u32 size) const { return History<Sample>::scratch_bytes({1, size}, length); }
//
//   const auto signal = History<Sample>::join(team, in, {1, in.size()}, length, kept, stream,
//   scratch); out.flag(signal.stream.flags());
//   ... signal.samples[length + i] is in[i], and has `length` samples before it ...
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/signal_rows.hpp>

namespace headrace {

// The setting. It picks between two stages, since one with state cannot have replicas.
struct Continuous {
  bool continuous = false;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(continuous, {.name = "continuous",
                         .help = "Take the records as pieces of one endless signal",
                         .fixed = true});
  }
};

namespace detail {

// How far a signal has got. All members read it with `resumed`, pass a barrier, and call `store`.
class StreamState {
 public:
  // The state as a record with these flags finds it. After a loss the signal starts anew.
  HEADRACE_FN StreamState resumed(u32 record_flags) const {
    return (record_flags & RecordFlag::after_loss) != 0 ? StreamState{} : *this;
  }

  // The samples since the signal started. At 0, all else that the stage has kept is stale.
  HEADRACE_FN u64 position() const { return position_; }

  // What the next result takes over from earlier records.
  HEADRACE_FN u32 flags() const { return flags_; }

  // The state after a record of `count` samples. Later results still depend on the signal's last
  // `remembered` samples, and have the flags of their records.
  HEADRACE_FN StreamState after(u32 count, u32 record_flags, u64 remembered) const {
    StreamState next;
    next.position_ = position_ + count;
    next.flagged_until_ =
        (record_flags & ~RecordFlag::after_loss) != 0 ? next.position_ : flagged_until_;
    if (next.flagged_until_ + remembered > next.position_)
      next.flags_ = (flags_ | record_flags) & ~RecordFlag::after_loss;
    return next;
  }

  // The state after a record that would spoil all later results, and so counts as lost.
  HEADRACE_FN static StreamState spoilt() {
    StreamState next;
    next.flags_ = RecordFlag::after_loss;
    return next;
  }

  // A warp's `any` or `sum` counts as the barrier, but orders no memory, hence its `sync`.
  template <class Team>
  HEADRACE_FN void store(Team team, StreamState next) {
    team.warp().sync();
    if (team.rank() == 0) *this = next;
  }

 private:
  u64 position_ = 0;
  u64 flagged_until_ = 0;  // the position after the last record that had flags
  u32 flags_ = 0;
};

// A record with the samples before it, side by side in the scratch.
template <class Sample>
struct History {
  // For `length` earlier samples in each row.
  HEADRACE_FN static u64 scratch_bytes(Shape record, u32 length) {
    return Scratch::bytes<Sample>(record.rows * (u64{length} + record.columns));
  }

  // Each row gets its last `length` samples before it, or zeros where the signal had not started.
  // `kept` has that many for each row. This has one barrier, and moves the stream on.
  template <class Team>
  HEADRACE_FN static History join(Team team, In<Sample> in, Shape record, u32 length,
                                  Kept<Sample> kept, StreamState& stored, Scratch& scratch) {
    const StreamState stream = stored.resumed(in.flags());
    const Sample* samples =
        prepend(team, in, record, length, stream.position() == 0, kept, scratch);
    keep(team, samples, {record.rows, length + record.columns}, length, kept);
    stored.store(team, stream.after(record.columns, in.flags(), length));
    return {samples, stream};
  }

  // The two halves of `join`, for a stage that knows only afterwards how much it must keep. This
  // one ends with a barrier.
  template <class Team>
  HEADRACE_FN static const Sample* prepend(Team team, In<Sample> in, Shape record, u32 length,
                                           bool has_zeros, Kept<Sample> kept, Scratch& scratch) {
    const u32 pitch = length + record.columns;
    Sample* samples = scratch.take<Sample>(u64{record.rows} * pitch);
    fill_pitched(team, samples, pitch, {record.rows, length},
                 [=, from = kept.data()](u32 row, auto column) {
                   return has_zeros ? Sample{} : from[row * length + column];
                 });
    copy_rows(team, samples + length, pitch, in.data(), record.columns, record);
    team.sync();
    return samples;
  }

  // Keeps the last `length` samples of each row.
  template <class Team>
  HEADRACE_FN static void keep(Team team, const Sample* samples, Shape joined, u32 length,
                               Kept<Sample> kept) {
    copy_rows(team, kept.data(), length, samples + (joined.columns - length), joined.columns,
              {joined.rows, length});
  }

  const Sample* samples;
  StreamState stream;  // as the record has found it

 private:
  template <class Team>
  HEADRACE_FN static void copy_rows(Team team, Sample* to, u32 to_pitch, const Sample* from,
                                    u32 from_pitch, Shape shape) {
    fill_pitched(team, to, to_pitch, shape,
                 [=](u32 row, auto column) { return from[row * from_pitch + column]; });
  }
};

}  // namespace detail
}  // namespace headrace
