// Deduces a stage's ports and requirements from the arguments of its function.
// docs/reference/stages.md has the contract.
#pragma once

#include <headrace/detail/stage/context.hpp>
#include <headrace/detail/stage/exchange.hpp>
#include <headrace/detail/stage/ports.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

template <class... Items>
struct Types {
  static constexpr u32 size = sizeof...(Items);
};

// As `std::integer_sequence`, which NVRTC lacks. `CountTo<N>::Type` holds 0 to N - 1.
template <u32... Numbers>
struct Sequence {};
template <u32 Count, u32... Numbers>
struct CountTo : CountTo<Count - 1, Count - 1, Numbers...> {};
template <u32... Numbers>
struct CountTo<0, Numbers...> {
  using Type = Sequence<Numbers...>;
};

// `T` without const or reference.
template <class T>
struct Plain {
  using Type = T;
};
template <class T>
struct Plain<const T> : Plain<T> {};
template <class T>
struct Plain<T&> : Plain<T> {};

// A function's result, its first argument (the team, or a map's element) and the others.
template <class R, class A, class... More>
struct FunctionParts {
  using Result = R;
  using First = typename Plain<A>::Type;
  using Rest = Types<typename Plain<More>::Type...>;
};

template <class R, class... A>
FunctionParts<R, A...> parts_of(R (*function)(A...));
template <class S, class R, class... A>
FunctionParts<R, A...> parts_of(R (S::*function)(A...) const);

// A function may be a template over the elements of its first input, which `Sample` then names.
template <class Stage>
concept FixedMap = requires { parts_of(&Stage::map); };
template <class Stage>
concept FixedRun = requires { parts_of(&Stage::template run<Solo>); };
template <class Stage, class Sample>
concept GenericRun = requires { parts_of(&Stage::template run<Solo, Sample>); };
template <class Stage, class Sample>
concept GenericMap = requires { parts_of(&Stage::template map<Sample>); };

template <class Stage, class Sample>
HEADRACE_FN auto function_parts() {
  if constexpr (FixedMap<Stage>) {
    return decltype(parts_of(&Stage::map)){};
  } else if constexpr (FixedRun<Stage>) {
    return decltype(parts_of(&Stage::template run<Solo>)){};
  } else if constexpr (GenericRun<Stage, Sample>) {
    return decltype(parts_of(&Stage::template run<Solo, Sample>)){};
  } else {
    static_assert(GenericMap<Stage, Sample>,
                  "a stage needs one const function: map(T x), or "
                  "template <class Team> run(Team team, In<T> in, Out<T> out)");
    return decltype(parts_of(&Stage::template map<Sample>)){};
  }
}

// What an argument of `run` or `map` is for. Any type that has no other use is the stage's state.
enum class Use : u8 {
  input,
  output,
  outputs,
  kept,
  scratch,
  shared_memory,
  exchange,
  context,
  index,
  shape,
  axes,
  part,
  stream_end,
  state
};

template <class Argument>
struct UseOf {
  static constexpr Use use = is_same<Argument, Scratch>        ? Use::scratch
                             : is_same<Argument, SharedMemory> ? Use::shared_memory
                             : is_same<Argument, Exchange>     ? Use::exchange
                             : is_same<Argument, Context>      ? Use::context
                             : is_same<Argument, u32>          ? Use::index
                             : is_same<Argument, Shape>        ? Use::shape
                             : is_same<Argument, Axes>         ? Use::axes
                             : is_same<Argument, Part>         ? Use::part
                             : is_same<Argument, StreamEnd>    ? Use::stream_end
                                                               : Use::state;
  using Element = Argument;
};
template <Use argument_use, class T>
struct UseWithElement {
  static constexpr Use use = argument_use;
  using Element = T;
};
template <class T>
struct UseOf<In<T>> : UseWithElement<Use::input, T> {};
template <class T>
struct UseOf<Out<T>> : UseWithElement<Use::output, T> {};
template <class T>
struct UseOf<Outs<T>> : UseWithElement<Use::outputs, T> {};
template <class T>
struct UseOf<Kept<T>> : UseWithElement<Use::kept, T> {};

// How many of the first `limit` arguments have this use.
template <class... Arguments>
HEADRACE_FN constexpr u32 count_uses(Types<Arguments...> /*list*/, [[maybe_unused]] Use use,
                                     [[maybe_unused]] u32 limit = ~0U) {
  [[maybe_unused]] u32 at = 0;
  u32 count = 0;
  ((count += at++ < limit && UseOf<Arguments>::use == use ? 1 : 0), ...);
  return count;
}

template <class Stage>
concept VariesInCount = requires(const Stage& stage) { stage.max_output_size(u32{}); };
template <class Stage>
concept GivesAxes = requires { &Stage::output_axes; };
template <class Stage>
concept ShapesOutput = GivesAxes<Stage> || requires { &Stage::output_shape; };
template <class Stage>
concept CountsItemsByAxes = requires(const Stage& stage) { stage.items(Axes{}); } &&
                            !requires(const Stage& stage) { stage.items(Shape{}); };
// A stage whose output holds raw samples, which a later stage is to check.
template <class Stage>
concept KeepsSamples = requires(const Stage& stage) { stage.output_full_scale(u32{}); };
template <class Stage>
concept FlagsSamples = requires { Stage::own_flags; };
// A map that ignores the samples at some places, which then do not flag their record.
template <class Stage>
concept MasksSamples = requires(const Stage& stage) { stage.masks(u32{}); };
// A stage with `reads`, whose items can be split among lanes.
template <class Stage>
concept Divisible = requires { &Stage::reads; };

// All that a stage's function declares, with the checks on it.
template <class Stage, class Sample>
struct Signature : decltype(function_parts<Stage, Sample>()) {
  using FunctionParts = decltype(function_parts<Stage, Sample>());
  using Arguments = typename FunctionParts::Rest;
  using Numbers = typename CountTo<Arguments::size>::Type;

  static constexpr bool is_map = !is_same<typename FunctionParts::First, Solo>;
  static constexpr bool is_generic = !FixedMap<Stage> && !FixedRun<Stage>;
  static constexpr u32 inputs = count_uses(Arguments{}, Use::input);
  static constexpr u32 outputs = count_uses(Arguments{}, Use::output);
  static constexpr u32 output_lists = count_uses(Arguments{}, Use::outputs);
  static constexpr u32 kept = count_uses(Arguments{}, Use::kept);
  static constexpr u32 states = count_uses(Arguments{}, Use::state);
  static constexpr bool takes_index = count_uses(Arguments{}, Use::index) > 0;
  static constexpr bool takes_context = count_uses(Arguments{}, Use::context) > 0;
  static constexpr bool takes_shape = count_uses(Arguments{}, Use::shape) > 0;
  static constexpr bool takes_axes = count_uses(Arguments{}, Use::axes) > 0;
  static constexpr bool takes_part = count_uses(Arguments{}, Use::part) > 0;
  static constexpr bool takes_shared_memory = count_uses(Arguments{}, Use::shared_memory) > 0;
  static constexpr bool exchanges = count_uses(Arguments{}, Use::exchange) > 0;
  static constexpr bool gives_last_result = count_uses(Arguments{}, Use::stream_end) > 0;

  static_assert(!is_map || Arguments::size == u32{takes_index} + u32{takes_shape} +
                                                  u32{takes_axes} + u32{takes_context},
                "after its element, map takes only a u32 index, a Shape or Axes, and a Context");
  static_assert(takes_part == Divisible<Stage>, "run takes a Part exactly if the stage has reads");
  static_assert(!takes_part || (!VariesInCount<Stage> && !exchanges),
                "a stage with reads has no max_output_size and no Exchange");
  static_assert(is_map || (inputs >= 1 && inputs <= max_input_ports), "run takes 1 to 8 inputs");
  static_assert(is_map || !takes_index, "run takes no index; loop over team.indices(in.size())");
  static_assert(outputs <= max_output_ports, "run takes at most 16 outputs");
  static_assert(output_lists == 0 || outputs + output_lists == 1, "Outs is a stage's only output");
  static_assert(kept <= 1 && states <= 1, "run takes at most one Kept and one state");
};

// The most elements that an output can have, where the first input has `size`.
template <class Stage>
HEADRACE_FN u32 output_capacity(const Stage& stage, u32 size, [[maybe_unused]] u32 port) {
  if constexpr (VariesInCount<Stage>) {
    return stage.max_output_size(size);
  } else if constexpr (requires { stage.output_size(size, port); }) {
    return stage.output_size(size, port);
  } else if constexpr (requires { stage.output_size(size); }) {
    return stage.output_size(size);
  } else {
    return size;
  }
}

template <class Stage>
HEADRACE_FN RecordShape output_shape_of(const Stage& stage, const RecordShape& input, u32 port) {
  const Shape shape = input;
  if constexpr (requires { stage.output_axes(input.axes, port); }) {
    return stage.output_axes(input.axes, port);
  } else if constexpr (GivesAxes<Stage>) {
    return stage.output_axes(input.axes);
  } else if constexpr (requires { stage.output_shape(shape, port); }) {
    return stage.output_shape(shape, port);
  } else if constexpr (ShapesOutput<Stage>) {
    return stage.output_shape(shape);
  } else {
    const u32 size = output_capacity(stage, input.size(), port);
    return size == input.size() ? input : RecordShape(Shape{1, size});
  }
}

template <class Stage>
HEADRACE_FN u32 items_of(const Stage& stage, const RecordShape& input) {
  if constexpr (CountsItemsByAxes<Stage>) {
    return stage.items(input.axes);
  } else if constexpr (requires { &Stage::items; }) {
    return stage.items(Shape(input));
  } else {
    return output_shape_of(stage, input, 0).size();
  }
}

// The flags of sample_checks.hpp that the engine looks for in a stage's inputs.
template <class Stage>
HEADRACE_FN constexpr u32 flags_checked_for() {
  constexpr u32 all = RecordFlag::has_nan | RecordFlag::saturated;
  if constexpr (FlagsSamples<Stage>) {
    return all & ~Stage::own_flags;
  } else {
    return KeepsSamples<Stage> ? 0 : all;
  }
}

template <class Stage>
HEADRACE_FN u32 planes_of([[maybe_unused]] const Stage& stage, [[maybe_unused]] u32 port) {
  if constexpr (requires { &Stage::planes; }) return stage.planes(port);
  return 1;
}

}  // namespace headrace::detail
