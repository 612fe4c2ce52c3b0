// Takes a lane through its share of a record in slices, each of which is one call of the stages.
//
// A GPU has the next slice on its way into shared memory while it works on this one. A CPU finds a
// slice still in its cache at each stage. The last slice's outputs are sent as any call's are.
#pragma once

#include <headrace/detail/engine/stage_inputs.hpp>
#include <headrace/detail/engine/stage_outputs.hpp>

namespace headrace::detail {

template <class Config, class Unit>
class Slices {
 public:
  using Job = detail::Job<Config::most_in_rings, Config::most_out_rings>;

  // `first` leads to the lane's slices, in order and each with a share for every stage.
  HEADRACE_FN Slices(Config config, const StageInputs<Config, Unit>& inputs, const Job& job,
                     const LaneShare* first, Call& call)
      : config_(config),
        inputs_(inputs),
        job_(job),
        call_(call),
        slice_(first),
        buffers_(call.scratch),
        scratch_(call.scratch) {}

  // Sets the call up for the first slice.
  template <class Team>
  HEADRACE_FN void begin(Team team) {
    last_item_ = call_.shares[stages() - 1].items.last;
    call_.omitted = inputs_.omitted();
    scratch_.take<u8>(2 * config_.role_layout.slice_bytes);
    start_fetch(team, slice_);
    enter(team);
  }

  // Sends what the stages have made of this slice, and sets the call up for the next. False after
  // the last, when the call has the flags of all.
  template <class Team>
  HEADRACE_FN bool advance(Team team, StageOutputs<Config, Unit>& outputs) {
    flags_ |= call_.flags;
    if (is_last()) return call_.flags = flags_, false;
    outputs.send_slice(team, job_, call_);
    slice_ += stages();
    enter(team);
    return true;
  }

 private:
  HEADRACE_FN u32 stages() const { return config_.role_layout.stage_count; }
  HEADRACE_FN bool is_last() const { return slice_[stages() - 1].items.last == last_item_; }

  // Slices take the two buffers in turn.
  template <class Team>
  HEADRACE_FN void start_fetch(Team team, const LaneShare* slice) {
    Scratch buffer = buffers_;
    buffer.take<u8>(second_buffer_ * config_.role_layout.slice_bytes);
    second_buffer_ ^= 1;
    inputs_.start_fetch(team, job_, slice->reads, buffer, fetched_);
  }

  // The barrier also ends all use of the other buffer, and of the slice before's scratch.
  template <class Team>
  HEADRACE_FN void enter(Team team) {
    inputs_.finish_fetch(team);
    HEADRACE_UNROLL
    for (u32 i = 0; i < config_.in_rings(); ++i) call_.in[i] = fetched_[i];
    call_.scratch = scratch_;
    call_.shares = slice_;
    call_.offset = slice_->reads.first;
    call_.flags = job_.flags;
    if (!is_last()) start_fetch(team, slice_ + stages());
  }

  Config config_;
  const StageInputs<Config, Unit>& inputs_;
  const Job& job_;
  Call& call_;
  const LaneShare* slice_;
  Scratch buffers_;
  Scratch scratch_;  // what the buffers leave to the stages
  Input fetched_[Config::most_in_rings]{};
  u32 second_buffer_ = 0;
  u32 last_item_ = 0;
  u32 flags_ = 0;
};

}  // namespace headrace::detail
