// One thread's view of one record, or one range of it, on its way through a role's stages.
#pragma once

#include <headrace/detail/engine/timeline.hpp>
#include <headrace/detail/stage/context.hpp>
#include <headrace/detail/stage/exchange.hpp>
#include <headrace/detail/stage/ports.hpp>

namespace headrace::detail {

struct ReaderState;

struct Input {
  const u8* values;
  u32 count;
  bool is_whole = false;  // although the first input is only a part of its record
};

// Precedes each stage's struct in a snapshot of a role's parameters.
struct alignas(16) StageHeader {
  u64 state_at;  // these two are offsets into the role's state
  u64 kept_at;
  RecordShape shape;  // of its first input
  u32 kept_size;
  u16 node;
  u16 stage_index;                   // its place in the role
  u32 full_scales[max_input_ports];  // see `In::full_scale`
};

// The bytes that a stage of this size takes in a snapshot, with its header.
HEADRACE_FN constexpr u32 snapshot_bytes_of(u32 stage_bytes) {
  return sizeof(StageHeader) + round_up<u32>(stage_bytes, alignof(StageHeader));
}

// What one lane of a split role works on, at one of its stages. A map's items are its elements.
struct LaneShare {
  Range reads;
  Range items;
};

// A stage's sizes as constants, where a kernel is compiled for them. Otherwise zeros.
struct CompiledSizes {
  Shape shape;
  u32 items = 0;
  u32 output_size = 0;  // of the first output
};

// What passes from stage to stage. Only the ports in use are ever initialised.
struct Call {  // NOLINT(*-member-init)
  HEADRACE_FN explicit Call(const Scratch& fresh) : scratch(fresh) {}

  // Makes the first output the next stage's input. False if there is nothing to pass on.
  template <class Team>
  HEADRACE_FN bool pass_on(Team team) {
    flags |= out[0].flags;
    omitted += out[0].omitted;
    if ((flags & Marker::any) != 0) return false;
    in[0] = {out[0].values, out[0].count};
    offset = out[0].first;
    is_last = false;
    team.sync();
    return true;
  }

  // Whether the next stage of the chain is called. A last result starts at the stage that gives it.
  HEADRACE_FN bool reaches(bool gives_last_result) {
    if (last_result == 0) return true;
    if (gives_last_result) --last_result;
    return is_last = last_result == 0;
  }

  Scratch scratch;
  SharedMemory shared_memory;  // all of it, for each stage anew
  SharedMemory stage_memory;   // what the current stage has left of that
  BlockExchange* exchange = nullptr;
  Input in[max_input_ports];
  OutputView out[max_output_ports];
  Input lead{};    // the record's first samples, for a stage with ranges
  u32 offset = 0;  // of the first input's element 0, in the record
  u32 number = 0;  // the range's place in its list
  bool is_split = false;
  const LaneShare* shares = nullptr;  // by stage, if so
  CompiledSizes sizes{};              // of the current stage

  // On the CPU, the role's last stage makes its outputs in their rings, which saves a copy.
  u8* const* ring_places = nullptr;  // by port; each is null if that output needs the copy
  bool is_last_stage = false;

  const Header* header;
  const ReaderState* reader_state;  // of the first input; set only on the CPU
  StageLogView stage_log;
  u8* state;
  u32 flags;  // for all outputs
  u32 omitted = 0;
  bool failed = false;   // in this thread
  u32 doubts = 0;        // that this thread has found in the current stage's samples
  u32 last_result = 0;   // if not 0: the call starts at this one of the stages that give one
  bool is_last = false;  // the current stage is to give its last result

  // For the stages of relay_and_rewindow.hpp.
  bool feeds_join = false;
  u64 sequence;
  u64 remainder = 0;     // samples that wait for their window
  bool emits = true;     // otherwise nothing is sent, not even a marker
  bool repeats = false;  // the same record comes again
};

}  // namespace headrace::detail
