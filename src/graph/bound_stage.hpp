// A stage with its code and its settings, as planner and back ends see it.
#pragma once

#include <functional>
#include <headrace/pipeline.hpp>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/array_syntax.hpp"
#include "base/record_type.hpp"
#include "graph/stage_source.hpp"

namespace headrace::detail {

enum class TeamKind : u8 { automatic, warp, block };
enum class Processor : u8 { automatic, cpu };

// The settings with which any stage's placement can be overridden. 0 leaves it to the planner.
struct Placement {
  static constexpr u32 runs_device = ~0U;

  TeamKind team = TeamKind::automatic;
  u32 team_size = 0;
  u32 lanes = 0;
  u32 replicas = 0;
  Processor backend = Processor::automatic;
  u32 device = runs_device;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(team, {"team", "What runs the stage on a GPU", "", "auto|warp|block"});
    declare(team_size, {"team_size", "Blocks, or CPU threads, in a team", "", "", 1, 1024});
    declare(lanes, {"lanes", "Teams that share one record", "", "", 1, 1024});
    declare(replicas, {"replicas", "Records that are worked on at once", "", "", 1, 128});
    declare(backend, {"backend", "Where the stage runs", "", "auto|cpu"});
    declare(device, {"device", "Which GPU runs it, if not the run's own", "", "", 0, 1023});
  }
};

// How many ranges a stage may be given while it runs, and how long. 0 leaves it to the planner.
struct RangeCapacity {
  u32 count = 0;
  u32 length = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(count, {"max_ranges", "How many ranges may be set", "", "", 1, max_ranges});
    declare(length, {"max_range_length", "How long each may be", "samples", "", 1});
  }
};

// It also keeps the memory alive.
using Bytes = std::shared_ptr<const std::span<const u8>>;

// What a stage's parameters hold.
struct StageValues {
  struct ArrayMember {
    u32 offset;  // of the `Array` in the struct, which points at `bytes`
    u32 size;
    u32 columns;
    Along along;
    Bytes bytes;
    std::string name;                   // of its parameter; empty if the stage derives it
    std::shared_ptr<const void> owner;  // of the numbers
  };

  std::vector<u8> object;
  std::vector<ArrayMember> arrays;
  std::shared_ptr<const std::vector<Range>> ranges;  // null until they are set
  ArrayStorage storage;  // for the arrays that are set or derived from now on
};

struct LoadedArray {
  Value numbers;
  std::string path;
};

// Reads the numbers in the file that a setting names. Throws `InputError`.
using ArrayLoader = std::function<LoadedArray(const Graph::Vertex& vertex,
                                              const Parameter& parameter, const Value& setting)>;

// Reads an array's setting, which holds its numbers or names their file.
struct ArraySetting {
  // Both throw `Unparsable` or `InputError`.
  ArraySetting(const Graph::Vertex& vertex, const Parameter& declared, const Value& setting,
               const ArrayLoader& load_array);
  TypedArray parsed(Dtype dtype, const ArrayStorage& storage = {}) const;

  Parameter parameter;
  Value numbers;
  std::vector<std::string> files;  // none or one
};

struct PortType {
  std::string name;
  Element element;
};

struct Capacity;

struct BoundStage {
  Graph::Vertex vertex;  // without its settings
  OwnedCode code;
  StageFacts facts;
  StageSource source;
  std::optional<Dtype> sample;  // that a generic stage is compiled for
  Translator translate;
  ArrayLoader load_array;
  std::vector<std::string> array_files;  // that its first values came from

  std::vector<PortType> inputs;
  std::vector<PortType> outputs;
  StageValues declared;  // as the pipeline's settings give them
  StageValues values;
  Placement placement;
  RangeCapacity range_capacity;
  u32 array_count = 0;  // that it declares or derives
  bool has_ranges = false;
  bool is_live = false;

  // Set if the code was generated for one kind of processor. It makes the stage for another.
  std::function<BoundStage(const Capacity&)> generate_for;
  bool is_generated_for_gpu = false;

  bool keeps_state() const {
    return facts.state_bytes != 0 || facts.kept_element_bytes != 0 || facts.gives_last_result;
  }
};

// All throw `InputError`.
BoundStage bind_stage(const Graph::Vertex& vertex, FoundCode found, std::optional<Dtype> sample,
                      ArrayLoader load_array);
// `values` with the live parameters in `settings` changed. No array there lies on a GPU.
StageValues rebind(const BoundStage& stage, StageValues values, const Settings& settings);
// Has the stage make its own arrays from values that it has checked. Returns how many it made.
u32 derive_arrays(const BoundStage& stage, StageValues& values, RecordShape input);

// The values for a stage that takes the place of `former`, whose values have become `live`. A
// parameter that both pipelines set alike keeps its live value. Nothing is checked or derived.
StageValues with_live_values(const BoundStage& stage, const BoundStage& former,
                             const StageValues& live);

std::vector<PortType> inputs_of(const StageCode& code);
// Describes a stage for the catalogue, under its default settings.
NodeTypeInfo info_of(const std::string& name, const StageCode& code);

}  // namespace headrace::detail
