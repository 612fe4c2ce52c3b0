// Kernel fusion: a role's stages as a list of types, so that one function holds them all and
// neighbouring maps pass their elements in registers. The lists are folded, since NVRTC allows a
// template only 200 levels of recursion.
#pragma once

#include <headrace/detail/engine/invoke_stage.hpp>

namespace headrace::detail {

// One stage of a chain. In a snapshot, its `StageHeader` and its struct follow those of the stage
// before. `IsChecked` says that an input has raw samples.
template <class Stage, class Sample, bool IsChecked, u32 Rows = 0, u32 Columns = 0, u32 Items = 0,
          u32 OutputSize = 0>
struct ChainedStage {
  using StageSignature = Signature<Stage, Sample>;

  static constexpr u32 bytes = snapshot_bytes_of(sizeof(Stage));
  static constexpr u32 checked_flags = IsChecked ? flags_checked_for<Stage>() : 0;
  static constexpr bool gives_last_result = StageSignature::gives_last_result;

  HEADRACE_FN static const StageHeader& stage_header(const u8* at) {
    return *reinterpret_cast<const StageHeader*>(at);
  }
  HEADRACE_FN static const Stage& stage(const u8* at) {
    return *reinterpret_cast<const Stage*>(at + sizeof(StageHeader));
  }

  template <class Team>
  HEADRACE_FN static void run(Team team, Call& call, const u8* at) {
    call.sizes = {{Rows, Columns}, Items, OutputSize};
    if (Items != 0 && !call.is_split) call.in[0].count = Rows * Columns;
    if constexpr (checked_flags != 0)
      check_samples<Sample>(stage(at), team, call, stage_header(at));
    invoke<Sample>(stage(at), team, call, stage_header(at));
  }
};

// The stages of relay_and_rewindow.hpp take the `Call` itself.
template <class Stage>
concept ConnectionStage =
    requires(const Stage& stage, Call& call, const StageHeader& stage_header) {
      stage.serve(Solo{}, call, stage_header);
    };

template <ConnectionStage Stage>
struct ChainedStage<Stage, void, false> {
  static constexpr u32 bytes = snapshot_bytes_of(sizeof(Stage));
  static constexpr bool gives_last_result = false;

  template <class Team>
  HEADRACE_FN static void run(Team team, Call& call, const u8* at) {
    reinterpret_cast<const Stage*>(at + sizeof(StageHeader))
        ->serve(team, call, *reinterpret_cast<const StageHeader*>(at));
  }
};

// An element on its way through maps. `| ChainedStage{}` applies the map whose header lies `at`.
template <class T>
struct Mapped {
  T element;
  u32 index;
  Call& call;
  const u8* at;

  template <class Next>
  HEADRACE_FN auto operator|(Next /*next*/) const {
    if constexpr (Next::checked_flags != 0) {
      call.doubts |=
          doubts_at(Next::stage(at), element, index, Next::stage_header(at)) & Next::checked_flags;
    }
    auto result = call_map(Next::stage(at), element, index, call, Next::stage_header(at),
                           typename Next::StageSignature::Arguments{});
    return Mapped<decltype(result)>{result, index, call, at + Next::bytes};
  }
};

// Neighbouring maps, each a `ChainedStage`, which run as one loop.
template <class First, class... Rest>
struct Maps {
  static constexpr u32 bytes = (First::bytes + ... + Rest::bytes);
  static constexpr bool gives_last_result = false;

  struct alignas(StageHeader) StageBytes {
    u8 all[bytes];
  };

  template <class Team>
  HEADRACE_FN static void run(Team team, Call& call, const u8* at) {
    using T = typename First::StageSignature::First;
    call.sizes = {};
    // A long chain in batches would take long to compile.
    constexpr bool batches = sizeof...(Rest) < 4;
    // No output can alias a copy of a few small stages, so their settings stay in registers.
    [[maybe_unused]] StageBytes copy;  // NOLINT(*-member-init)
    if constexpr (gpu_code && batches && bytes <= (1 + sizeof...(Rest)) * snapshot_bytes_of(32)) {
      copy = *reinterpret_cast<const StageBytes*>(at);
      at = copy.all;
    }
    map_elements<T, batches>(team, call, [&](T element, u32 index) {
      return ((Mapped<T>{element, index, call, at} | First{}) | ... | Rest{}).element;
    });
    if constexpr ((First::checked_flags | ... | Rest::checked_flags) != 0) note_doubts(team, call);
    if constexpr ((First::StageSignature::takes_context || ... ||
                   Rest::StageSignature::takes_context)) {
      note_failure(team, call);
    }
  }
};

// Each step is a `ChainedStage` or `Maps`.
template <class First, class... Rest>
struct Chain {
  template <class Team>
  HEADRACE_FN static void run(Team team, Call& call, const u8* stage_data) {
    if (call.reaches(First::gives_last_result)) First::run(team, call, stage_data);
    if constexpr (sizeof...(Rest) > 0) {
      mark(Moment::first_stage, call.header->sequence);
      stage_data += First::bytes;
      (void)(... && run_next<Rest>(team, call, stage_data));
    }
  }

 private:
  template <class Step, class Team>
  HEADRACE_FN static bool run_next(Team team, Call& call, const u8*& stage_data) {
    if (call.last_result == 0 && !call.pass_on(team)) return false;
    if (call.reaches(Step::gives_last_result)) Step::run(team, call, stage_data);
    stage_data += Step::bytes;
    return true;
  }
};

}  // namespace headrace::detail
