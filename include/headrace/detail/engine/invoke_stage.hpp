// Calls one stage with the arguments that its signature asks for. Members see each other's output
// only after the next barrier.
#pragma once

#include <headrace/detail/engine/stage_call.hpp>
#include <headrace/detail/platform/vectorised.hpp>
#include <headrace/detail/stage/sample_checks.hpp>
#include <headrace/detail/stage/signature.hpp>

namespace headrace::detail {

HEADRACE_FN RecordShape shape_in(const Call& call, const StageHeader& stage_header) {
  if (gpu_code && call.sizes.items != 0) return {call.sizes.shape, stage_header.shape.axes};
  return stage_header.shape;
}

template <class Stage>
HEADRACE_FN u32 all_items(const Stage& stage, const Call& call, const StageHeader& stage_header) {
  return gpu_code && call.sizes.items != 0 ? call.sizes.items : items_of(stage, stage_header.shape);
}

template <class Stage>
HEADRACE_FN Range items_in(const Stage& stage, const Call& call, const StageHeader& stage_header) {
  if (call.is_split) return call.shares[stage_header.stage_index].items;
  return {0, all_items(stage, call, stage_header) - 1};
}

// Builds one argument of a stage's function. `port` counts the earlier arguments of the same use,
// or is a map's index.
template <class Argument, class Stage>
HEADRACE_FN decltype(auto) argument([[maybe_unused]] const Stage& stage, Call& call,
                                    [[maybe_unused]] const StageHeader& stage_header,
                                    [[maybe_unused]] u32 port) {
  using T = typename UseOf<Argument>::Element;
  constexpr Use use = UseOf<Argument>::use;
  if constexpr (use == Use::input) {
    const Input& in = call.in[port];
    return In<T>(reinterpret_cast<const T*>(in.values), call.is_last ? 0 : in.count,
                 in.is_whole ? 0 : call.offset, call.number,
                 reinterpret_cast<const T*>(call.lead.values), call.flags & ~Marker::any,
                 stage_header.full_scales[port]);
  } else if constexpr (use == Use::output) {
    return Out<T>(call.out[port], call.scratch);
  } else if constexpr (use == Use::outputs) {
    return Outs<T>(call.out, stage.output_count(), call.scratch);
  } else if constexpr (use == Use::kept) {
    return Kept<T>(reinterpret_cast<T*>(call.state + stage_header.kept_at), stage_header.kept_size);
  } else if constexpr (use == Use::scratch) {
    return (call.scratch);
  } else if constexpr (use == Use::shared_memory) {
    return (call.stage_memory);
  } else if constexpr (use == Use::exchange) {
    return Exchange(*call.exchange);
  } else if constexpr (use == Use::stream_end) {
    return StreamEnd(call.is_last);
  } else if constexpr (use == Use::axes) {
    return Axes(stage_header.shape.axes);
  } else if constexpr (use == Use::context) {
    return Context(*call.header, call.stage_log, stage_header.node, call.failed);
  } else if constexpr (use == Use::index) {
    return u32{port};
  } else if constexpr (use == Use::shape) {
    return Shape(shape_in(call, stage_header));
  } else if constexpr (use == Use::part) {
    return shape_in(call, stage_header).part(items_in(stage, call, stage_header));
  } else {
    return *reinterpret_cast<T*>(call.state + stage_header.state_at);
  }
}

HEADRACE_FN void open_output(Call& call, u32 port, u32 capacity, u32 element_bytes, bool empty) {
  OutputView& out = call.out[port];
  if (!gpu_code && !empty && call.is_last_stage && call.ring_places[port] != nullptr) {
    out = {call.ring_places[port], capacity, 0, 0, capacity};
    return;
  }
  out = {nullptr, 0, 0, 0, capacity};
  out.allocate(call.scratch, empty ? 0 : capacity, element_bytes);
}

template <class T>
HEADRACE_FN void open_output(Call& call, u32 port, u32 capacity, bool empty) {
  open_output(call, port, capacity, sizeof(T), empty);
}

template <class T, class Stage>
HEADRACE_FN void open_port(const Stage& stage, Call& call, const StageHeader& stage_header,
                           u32 port) {
  if constexpr (Divisible<Stage> || ShapesOutput<Stage>) {
    const u32 size = gpu_code && port == 0 && call.sizes.items != 0
                         ? call.sizes.output_size
                         : output_shape_of(stage, shape_in(call, stage_header), port).size();
    if (!call.is_split) return open_output<T>(call, port, size, false);
    const u32 each = size / all_items(stage, call, stage_header);
    const Range items = call.shares[stage_header.stage_index].items;
    open_output<T>(call, port, items.size() * each, false);
    call.out[port].first = items.first * (each / planes_of(stage, port));
  } else {
    // A last result has as much room as any other, although its inputs are empty.
    const u32 size =
        call.is_last && call.in[0].count == 0 ? stage_header.shape.size() : call.in[0].count;
    open_output<T>(call, port, output_capacity(stage, size, port), VariesInCount<Stage>);
  }
}

template <class Argument, class Stage>
HEADRACE_FN void open_outputs([[maybe_unused]] const Stage& stage, [[maybe_unused]] Call& call,
                              [[maybe_unused]] const StageHeader& stage_header,
                              [[maybe_unused]] u32 first) {
  using T = typename UseOf<Argument>::Element;
  if constexpr (UseOf<Argument>::use == Use::output) {
    open_port<T>(stage, call, stage_header, first);
  } else if constexpr (UseOf<Argument>::use == Use::outputs) {
    for (u32 port = 0; port < stage.output_count(); ++port)
      open_port<T>(stage, call, stage_header, port);
  }
}

template <class Stage, class Team, class... Arguments, u32... Numbers>
HEADRACE_FN void call_run(const Stage& stage, Team team, Call& call,
                          const StageHeader& stage_header, Types<Arguments...> list,
                          Sequence<Numbers...> /*numbers*/) {
  (open_outputs<Arguments>(stage, call, stage_header, count_uses(list, Use::output, Numbers)), ...);
  stage.run(team, argument<Arguments>(stage, call, stage_header,
                                      count_uses(list, UseOf<Arguments>::use, Numbers))...);
}

template <class Stage, class T, class... Arguments>
HEADRACE_FN auto call_map(const Stage& stage, T element, [[maybe_unused]] u32 index,
                          [[maybe_unused]] Call& call,
                          [[maybe_unused]] const StageHeader& stage_header,
                          Types<Arguments...> /*list*/) {
  return stage.map(element, argument<Arguments>(stage, call, stage_header, index)...);
}

// Fills the first output with `map(element, index)` for each element of the first input. The lead
// samples are mapped too. If it `Batches`, a block's thread maps four elements before it stores
// any, so that their loads overlap.
template <class T, bool Batches, class Team, class Map>
HEADRACE_FN void map_elements(Team team, Call& call, Map map) {
  using Result = decltype(map(T{}, 0));
  const auto apply = [&](Input from, u32 offset, u8* to) {
    vectorised([=] {
      const auto* in = reinterpret_cast<const T*>(from.values);
      auto* out = reinterpret_cast<Result*>(to);
      const auto mapped = [&](u32 i) { return map(in[i], offset + i); };
      Indices rest = team.indices(from.count);
      if constexpr (gpu_code && Batches && !is_same<Team, decltype(team.warp())>) {
        HEADRACE_ROLLED
        for (auto& [at, limit, step] = rest; at + 3 * step < limit; at += 4 * step) {
          const Result results[] = {mapped(at), mapped(at + step), mapped(at + 2 * step),
                                    mapped(at + 3 * step)};
          HEADRACE_UNROLL
          for (u32 k = 0; k < 4; ++k) out[at + k * step] = results[k];
        }
      }
      HEADRACE_ROLLED
      for (const u32 i : rest) out[i] = mapped(i);
    });
  };
  open_output<Result>(call, 0, call.in[0].count, false);
  call.out[0].first = call.offset;
  apply(call.in[0], call.offset, call.out[0].values);
  if (call.lead.count == 0) return;
  u8* lead = call.scratch.take<u8>(u64{call.lead.count} * sizeof(Result));
  apply(call.lead, 0, lead);
  call.lead.values = lead;
}

template <class Team>
HEADRACE_FN void note_failure(Team team, Call& call) {
  if (team.any(call.failed)) call.flags |= Marker::end | Marker::failure;
}

// Turns the members' doubts into flags. Nearly all records raise none.
template <class Team>
HEADRACE_FN void note_doubts(Team team, Call& call) {
  if (team.any(call.doubts != 0)) [[unlikely]]
    call.flags |= team.reduce(call.doubts, BitOr{});
  call.doubts = 0;
}

template <class Argument, class Team>
HEADRACE_FN u32 doubts_in([[maybe_unused]] Team team, [[maybe_unused]] const Call& call,
                          [[maybe_unused]] const StageHeader& stage_header,
                          [[maybe_unused]] u32 port) {
  if constexpr (UseOf<Argument>::use == Use::input) {
    using T = typename UseOf<Argument>::Element;
    const u32 full_scale = stage_header.full_scales[port];
    if (full_scale == 0) return 0;
    return doubts_among<T>(team, call.in[port].values, call.in[port].count, full_scale) |
           doubts_among<T>(team, call.lead.values, call.lead.count, full_scale);
  } else {
    return 0;
  }
}

// The doubts about one sample of a map.
template <class Stage, class T>
HEADRACE_FN u32 doubts_at([[maybe_unused]] const Stage& stage, T sample, [[maybe_unused]] u32 index,
                          const StageHeader& stage_header) {
  const u32 doubts = doubts_about(sample, stage_header.full_scales[0]);
  if constexpr (MasksSamples<Stage>) {
    if (doubts != 0 && stage.masks(index)) return 0;
  }
  return doubts;
}

template <class T, class Stage, class Team>
HEADRACE_FN u32 unmasked_doubts(const Stage& stage, Team team, Input in, u32 offset,
                                const StageHeader& stage_header) {
  u32 doubts = 0;
  for (const u32 i : team.indices(in.count)) {
    doubts |= doubts_at(stage, reinterpret_cast<const T*>(in.values)[i], offset + i, stage_header);
  }
  return doubts;
}

// Flags the record for the raw samples in a stage's inputs, other than with its `own_flags`.
template <class Sample, class Stage, class Team>
HEADRACE_FN void check_samples([[maybe_unused]] const Stage& stage, Team team, Call& call,
                               const StageHeader& stage_header) {
  using StageSignature = Signature<Stage, Sample>;
  if constexpr (flags_checked_for<Stage>() != 0) {
    if (call.is_last) return;
    if constexpr (StageSignature::is_map) {
      using T = typename StageSignature::First;
      call.doubts = doubts_in<In<T>>(team, call, stage_header, 0);
      if (MasksSamples<Stage> && call.doubts != 0) {
        call.doubts = unmasked_doubts<T>(stage, team, call.in[0], call.offset, stage_header) |
                      unmasked_doubts<T>(stage, team, call.lead, 0, stage_header);
      }
    } else {
      [&]<class... Arguments, u32... Numbers>(Types<Arguments...> list, Sequence<Numbers...>) {
        call.doubts =
            (doubts_in<Arguments>(team, call, stage_header, count_uses(list, Use::input, Numbers)) |
             ...);
      }(typename StageSignature::Arguments{}, typename StageSignature::Numbers{});
    }
    call.doubts &= flags_checked_for<Stage>();
    note_doubts(team, call);
  }
}

template <class Sample, class Stage, class Team>
HEADRACE_FN void invoke(const Stage& stage, Team team, Call& call,
                        const StageHeader& stage_header) {
  using StageSignature = Signature<Stage, Sample>;
  if constexpr (StageSignature::takes_shared_memory) call.stage_memory = call.shared_memory;
  if constexpr (StageSignature::is_map) {
    using T = typename StageSignature::First;
    // No output can alias a copy of the stage, so the loop vectorises.
    map_elements<T, true>(team, call, [stage, &call, &stage_header](T element, u32 index) {
      return call_map(stage, element, index, call, stage_header,
                      typename StageSignature::Arguments{});
    });
  } else {
    call_run(stage, team, call, stage_header, typename StageSignature::Arguments{},
             typename StageSignature::Numbers{});
    call.lead.count = 0;
  }
  if constexpr (StageSignature::takes_context && StageSignature::exchanges) {
    call.failed = Exchange(*call.exchange).any(team, call.failed);
  }
  if constexpr (StageSignature::takes_context) note_failure(team, call);
}

}  // namespace headrace::detail
