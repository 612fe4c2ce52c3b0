// A stage's code for the CPU, and the source that it is compiled from for a GPU.
#pragma once

#include <functional>
#include <headrace/detail/engine/cpu_stage_code.hpp>
#include <headrace/pipeline.hpp>
#include <memory>
#include <string>
#include <vector>

namespace headrace::detail {

// A launched node's function, with the types of its record and its result.
struct LaunchedCall {
  // Throws `Error`, which names the node.
  void operator()(CUstream_st* stream, u32 device, const u8* record, u8* result) const;
  // Gives the call its output, in its ring if it can be, and returns where the values go.
  u8* place_result(Call& call) const;

  std::string node;
  LaunchFunction function;
  StreamType record_type;
  StreamType result_type;
  u64 record_bytes;
  u64 result_bytes;
  bool captures;
};

// Where a run-time compiler finds a stage.
struct StageSource {
  std::string type;                            // the struct's qualified name
  std::vector<CompiledStage::Header> headers;  // if it is compiled in
  std::string path;                            // if it is a user's file
  std::string contents;                        // of its `files`
  std::vector<std::string> files = {};         // that file and its includes, but no system header
  // Text that was made for this node, and declares `type`. It is compiled after the first of
  // `headers`, in a namespace of its own within `headrace`, so it includes nothing itself.
  std::string generated = {};
  bool is_generated = false;  // even if only for the CPU, and so with no text
  // `type` is a template of whether its arrays along `blocks` are sure to lie in shared memory.
  // Loads from there take half as long as those that may be from anywhere.
  bool takes_place = false;
  std::string description = {};    // of a generated stage's inside, for the plan's text
  bool has_linked_arrays = false;  // none makes sense without the others, as a network's weights
  std::shared_ptr<const LaunchedCall> launched = {};  // in place of all text

  bool is_users() const {
    return !path.empty() || launched ||
           (!headers.empty() && !std::string_view(headers[0].name).starts_with("headrace/"));
  }
};

// A node owns its stage's code, which may have been made for it alone.
using OwnedCode = std::shared_ptr<const StageCode>;

// For code that lasts as long as the process.
inline OwnedCode lasting(const StageCode* code) { return {OwnedCode(), code}; }

// Turns the settings that a user gives a generated stage into those that its struct declares, and
// passes the planner's on. `is_change` is true for those of `Run::set`. Throws `InputError`.
using Translator = std::function<Settings(const Graph::Vertex& vertex, bool is_change)>;

struct FoundCode {
  OwnedCode code;
  StageSource source;
  Translator translate = {};
  std::vector<std::string> files = {};  // that it was generated from
};

}  // namespace headrace::detail
