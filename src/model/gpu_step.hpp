// Writes one step of a program as a function for the GPU, and adds the constants that it reads.
#pragma once

#include <map>

#include "model/distribute.hpp"
#include "model/gpu_weights.hpp"

namespace headrace::detail::model {

struct NumberTypes {
  Dtype real;    // of all arithmetic
  Dtype weight;  // of a layer's constant
};

// Where a buffer that is not constant lies.
struct BufferText {
  std::string address;
  Dtype type;
  bool is_aligned;
};

// The function's parameters are `team`, `ready`, `sender` and `slot`, and then `parameters`. It
// calls `ready()` before it touches a computed value, and then sends its results by `sender()`,
// from `slot` on.
struct StepText {
  std::string parameters;
  std::string body;
  std::string arguments;
  u32 threads = 0;  // that it keeps busy
};

class GpuStepWriter {
 public:
  GpuStepWriter(const Program& program, u32 blocks, NumberTypes types,
                std::function<BufferText(u32 buffer)> buffer_text, GpuWeights& weights)
      : program_(program),
        blocks_(blocks),
        types_(types),
        buffer_text_(std::move(buffer_text)),
        weights_(weights) {}

  // The step starts at this thread, which starts a warp.
  StepText write(const Step& step, const StepShare& share, u32 first_thread);

 private:
  class Writer;

  const Program& program_;
  u32 blocks_;
  NumberTypes types_;
  std::function<BufferText(u32)> buffer_text_;
  GpuWeights& weights_;
  std::map<StepForm, Schedule> schedules_;
};

// The text of `first_of_part`, for the block that `block` names.
std::string first_text(const std::string& block, u32 each, u32 size);

}  // namespace headrace::detail::model
