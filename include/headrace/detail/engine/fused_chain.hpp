// Kernel fusion: a role's stages as a list of types, so that one function holds them all and
// neighbouring maps pass their elements in registers. The lists are folded, since NVRTC allows a
// template only 200 levels of recursion.
#pragma once

#include <headrace/detail/engine/invoke_stage.hpp>

namespace headrace::detail {

// One stage of a chain. In a snapshot, its `StageHeader` and its struct follow those of the stage
// before.
template <class Stage, class Sample, u32 Rows = 0, u32 Columns = 0, u32 Items = 0,
          u32 OutputSize = 0>
struct ChainedStage {
  using StageSignature = Signature<Stage, Sample>;

  static constexpr u32 bytes =
      sizeof(StageHeader) + round_up<u32>(sizeof(Stage), sizeof(StageHeader));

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
    invoke<Sample>(stage(at), team, call, stage_header(at));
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
    auto result = call_map(Next::stage(at), element, index, call, Next::stage_header(at),
                           typename Next::StageSignature::Arguments{});
    return Mapped<decltype(result)>{result, index, call, at + Next::bytes};
  }
};

// Neighbouring maps, each a `ChainedStage`, which run as one loop.
template <class First, class... Rest>
struct Maps {
  static constexpr u32 bytes = (First::bytes + ... + Rest::bytes);

  template <class Team>
  HEADRACE_FN static void run(Team team, Call& call, const u8* at) {
    using T = typename First::StageSignature::First;
    call.sizes = {};
    map_elements<T>(team, call, [&](T element, u32 index) {
      return ((Mapped<T>{element, index, call, at} | First{}) | ... | Rest{}).element;
    });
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
    First::run(team, call, stage_data);
    if constexpr (sizeof...(Rest) > 0) {
      mark(Moment::first_stage, call.header->sequence);
      stage_data += First::bytes;
      (void)(... && run_next<Rest>(team, call, stage_data));
    }
  }

 private:
  template <class Step, class Team>
  HEADRACE_FN static bool run_next(Team team, Call& call, const u8*& stage_data) {
    if (!call.pass_on(team)) return false;
    Step::run(team, call, stage_data);
    stage_data += Step::bytes;
    return true;
  }
};

}  // namespace headrace::detail
