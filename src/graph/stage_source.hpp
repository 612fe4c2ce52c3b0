// A stage's code for the CPU, and the source that it is compiled from for a GPU.
#pragma once

#include <headrace/detail/engine/cpu_stage_code.hpp>
#include <memory>
#include <string>
#include <vector>

namespace headrace::detail {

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

  bool is_users() const {
    return !path.empty() ||
           (!headers.empty() && !std::string_view(headers[0].name).starts_with("headrace/"));
  }
};

// A node owns its stage's code, which may have been made for it alone.
using OwnedCode = std::shared_ptr<const StageCode>;

// For code that lasts as long as the process.
inline OwnedCode lasting(const StageCode* code) { return {OwnedCode(), code}; }

struct FoundCode {
  OwnedCode code;
  StageSource source;
};

}  // namespace headrace::detail
