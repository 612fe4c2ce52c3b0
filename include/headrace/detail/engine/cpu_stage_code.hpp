// The `StageCode` of a stage that is compiled for the CPU and one type of sample.
#pragma once

#include <headrace/detail/engine/stage_code.hpp>

namespace headrace::detail {

template <class Stage, class Sample>
// NOLINTNEXTLINE(*-virtual-class-destructor): it is never owned through its interface.
class CodeOf final : public StageCode {
 public:
  static_assert(__is_trivially_copyable(Stage),
                "a stage is copied as bytes, so it holds no object "
                "that owns memory; use an Array for a list");
  static_assert(sizeof(Stage) <= 4096 && alignof(Stage) <= 16,
                "a stage has at most 4096 bytes; use an Array for a long list");

  StageFacts facts() const override {
    StageFacts facts;
    if constexpr (requires { Stage::help; }) facts.help = Stage::help;
    if constexpr (requires { +*Stage::inputs; }) facts.input_names = Stage::inputs;
    if constexpr (requires { +*Stage::outputs; }) facts.output_names = Stage::outputs;
    if constexpr (requires { +*Stage::opencl; }) facts.opencl = Stage::opencl;
    if constexpr (requires { Stage::min_samples; }) facts.min_samples = Stage::min_samples;
    facts.is_cuda_only = CudaOnly<Stage>;
    // CUDA code is written for one size of block, so the planner is given no choice.
    if constexpr (CudaOnly<Stage>) facts.threads = 256;
    if constexpr (requires { typename Sequence<Stage::threads>; }) {
      static_assert(Stage::threads % 32 == 0 && Stage::threads >= 32 && Stage::threads <= 1024,
                    "a stage's threads are a multiple of 32, up to 1,024");
      facts.threads = Stage::threads;
    }
    if constexpr (StageSignature::exchanges && requires { typename Sequence<Stage::blocks>; })
      facts.blocks = Stage::blocks;
    facts.bytes = sizeof(Stage);
    facts.is_map = StageSignature::is_map;
    facts.is_generic = StageSignature::is_generic;
    facts.takes_index = StageSignature::takes_index;
    facts.varies_in_count = VariesInCount<Stage>;
    facts.lists_outputs = StageSignature::output_lists > 0;
    facts.checks_sizes = checks;
    facts.takes_context = StageSignature::takes_context;
    facts.takes_shared_memory = StageSignature::takes_shared_memory;
    facts.gives_axes = GivesAxes<Stage>;
    facts.needs_axes = StageSignature::takes_axes || GivesAxes<Stage> || CountsItemsByAxes<Stage> ||
                       (!checks_with<Shape>(Ports{}) && checks_with<Axes>(Ports{}));
    facts.needs_shape = StageSignature::takes_shape || ShapesOutput<Stage> || Divisible<Stage> ||
                        checks_with<Shape>(Ports{}) || facts.needs_axes;
    facts.is_divisible = Divisible<Stage>;
    facts.exchanges = StageSignature::exchanges;
    facts.gives_last_result = StageSignature::gives_last_result;
    each_argument([&]<class T>(Use use) {
      if (use == Use::state) facts.state_bytes = sizeof(T);
      if (use == Use::kept) facts.kept_element_bytes = sizeof(T);
    });
    return facts;
  }

  void list_ports(PortLister& lister) const override {
    if constexpr (StageSignature::is_map) {
      list_port<typename StageSignature::First>(lister, true);
      list_port<typename Plain<typename StageSignature::Result>::Type>(lister, false);
    }
    [&]<class... Arguments>(Types<Arguments...>) {
      (list_if_port<UseOf<Arguments>>(lister), ...);
    }(typename StageSignature::Arguments{});
  }

  void construct(void* stage) const override { construct_at<Stage>(stage); }

  void construct_state(void* state) const override {
    [&]<class... Arguments>(Types<Arguments...>) {
      (construct_if_state<Arguments>(state), ...);
    }(typename StageSignature::Arguments{});
  }

  void declare(void* stage, Declare& declare) const override {
    if constexpr (
        requires { &Stage::parameters; } || requires { &Stage::template parameters<Declare>; }) {
      static_cast<Stage*>(stage)->parameters(declare);
    }
  }

  const char* check(const void* stage, const RecordShape* inputs) const override {
    if constexpr (checks) {
      return [&]<u32... Each>(Sequence<Each...>) {
        if constexpr (checks_with<Shape>(Ports{})) {
          return of(stage).check(Shape(inputs[Each])...);
        } else if constexpr (checks_with<Axes>(Ports{})) {
          return of(stage).check(inputs[Each].axes...);
        } else {
          return of(stage).check(inputs[Each].size()...);
        }
      }(Ports{});
    }
    return nullptr;
  }

  void derive(void* stage, RecordShape input, Derive& derive) const override {
    if constexpr (requires(Stage& own) { own.derive(derive, Shape(input)); }) {
      static_cast<Stage*>(stage)->derive(derive, Shape(input));
    } else if constexpr (requires(Stage& own) { own.derive(derive, input.axes); }) {
      static_cast<Stage*>(stage)->derive(derive, input.axes);
    }
  }

  u32 output_count(const void* stage) const override {
    if constexpr (StageSignature::output_lists > 0) return of(stage).output_count();
    return StageSignature::is_map ? 1 : StageSignature::outputs;
  }

  RecordShape output_shape(const void* stage, RecordShape input, u32 port) const override {
    return StageSignature::is_map ? input : output_shape_of(of(stage), input, port);
  }

  u32 output_full_scale(const void* stage, u32 input) const override {
    if constexpr (KeepsSamples<Stage>) return of(stage).output_full_scale(input);
    return 0;
  }

  u32 planes(const void* stage, u32 port) const override {
    return Divisible<Stage> ? planes_of(of(stage), port) : 1;
  }

  u32 items(const void* stage, RecordShape input) const override {
    if constexpr (Divisible<Stage>) return items_of(of(stage), input);
    return input.size();
  }

  Range reads(const void* stage, Part part) const override {
    if constexpr (Divisible<Stage>) return of(stage).reads(part);
    return part.items;
  }

  StageMemory memory(const void* stage, u32 size, Part part) const override {
    const auto work = [&] {
      if constexpr (Divisible<Stage>) {
        return part;
      } else {
        return size;
      }
    }();
    StageMemory memory;
    if constexpr (count_uses(typename StageSignature::Arguments{}, Use::scratch) != 0)
      memory.scratch = of(stage).scratch_bytes(work);
    if constexpr (StageSignature::takes_shared_memory) memory.shared = of(stage).shared_bytes(work);
    constexpr bool broadcasts = requires { of(stage).broadcast_bytes(work); };
    if constexpr (broadcasts) memory.broadcast = of(stage).broadcast_bytes(work);
    if constexpr (StageSignature::exchanges &&
                  (!broadcasts || requires { &Stage::exchange_bytes; }))
      memory.exchanged = of(stage).exchange_bytes(work);
    return memory;
  }

  u32 kept_size(const void* stage, u32 size) const override {
    if constexpr (requires { of(stage).kept_size(size); }) return of(stage).kept_size(size);
    return StageSignature::kept * size;
  }

  u64 operation_count(const void* stage, u32 size) const override {
    if constexpr (requires { u64{of(stage).operation_count(size)}; })
      return of(stage).operation_count(size);
    return 0;
  }

  u32 lead_samples(const void* stage) const override {
    if constexpr (requires { of(stage).lead_samples(); }) return of(stage).lead_samples();
    return 0;
  }

  void flag_samples(const void* stage, const HostTeam& team, Call& call,
                    const StageHeader& stage_header) const override {
    check_samples<Sample>(of(stage), team, call, stage_header);
  }

  void run([[maybe_unused]] const void* stage, [[maybe_unused]] const HostTeam& team,
           [[maybe_unused]] Call& call,
           [[maybe_unused]] const StageHeader& stage_header) const override {
    if constexpr (!CudaOnly<Stage>) invoke<Sample>(of(stage), team, call, stage_header);
  }

 private:
  using StageSignature = Signature<Stage, Sample>;
  using Ports = typename CountTo<greater(StageSignature::inputs, 1U)>::Type;
  static constexpr bool checks = requires { &Stage::check; };

  template <class Form, u32... Each>
  static constexpr bool checks_with(Sequence<Each...> /*ports*/) {
    return requires(const Stage& stage) { stage.check(Form{Each, Each}...); };
  }

  static const Stage& of(const void* stage) { return *static_cast<const Stage*>(stage); }

  template <class Visit>
  static void each_argument(Visit visit) {
    [&]<class... Arguments>(Types<Arguments...>) {
      (visit.template operator()<typename UseOf<Arguments>::Element>(UseOf<Arguments>::use), ...);
    }(typename StageSignature::Arguments{});
  }

  template <class T>
  static void construct_at(void* address) {
    const T fresh{};
    __builtin_memcpy(address, &fresh, sizeof fresh);
  }

  template <class Argument>
  static void construct_if_state([[maybe_unused]] void* state) {
    if constexpr (UseOf<Argument>::use == Use::state) {
      static_assert(__is_trivially_copyable(Argument), "a stage's state is copied as bytes");
      construct_at<Argument>(state);
    }
  }

  template <class T>
  static void list_port(PortLister& lister, bool is_input) {
    lister.port(is_input, sizeof(T), "");
    visit_columns<T>([&](auto... column) { lister.column(column...); });
  }

  template <class Argument>
  static void list_if_port([[maybe_unused]] PortLister& lister) {
    if constexpr (Argument::use <= Use::outputs) {
      list_port<typename Argument::Element>(lister, Argument::use == Use::input);
    }
  }
};

template <class Stage, class Sample>
const StageCode* code_of() {
  static const CodeOf<Stage, Sample> code;
  return &code;
}

// The types of sample that a generic stage is compiled in for, unless others are named: those that
// float64 holds exactly.
using UsualSamples = Types<i8, u8, i16, u16, i32, u32, float, double>;

// A stage that is compiled into the program.
struct CompiledStage {
  struct Header {
    const char* name;  // as it is included
    const char* text;  // null for one of Headrace's own
  };

  const char* type;       // the struct's qualified name
  const Header* headers;  // the first declares the stage, and may include the others
  u32 header_count;
  const StageCode* codes[dtype_count];  // by `Dtype`; null where it does not take the type
};

template <class Stage, class... Samples>
CompiledStage compile_in(const char* type, const CompiledStage::Header* headers, u32 header_count,
                         Types<Samples...> /*samples*/) {
  CompiledStage stage{type, headers, header_count, {}};
  if constexpr (FixedMap<Stage> || FixedRun<Stage>) {
    for (const StageCode*& code : stage.codes) code = code_of<Stage, void>();
  } else {
    ((stage.codes[u32(headrace::dtype_of<Samples>())] = code_of<Stage, Samples>()), ...);
  }
  return stage;
}

// Makes `name` a type of node, and returns true. Throws `InputError` if it is one already.
bool add_stage_type(const char* name, const CompiledStage& stage);

}  // namespace headrace::detail
