// The OpenCL C of a stage's kernel: its types and parameters as C, its body, and an entry point.
#pragma once

#include <string>
#include <vector>

#include "backend/opencl/device.hpp"
#include "graph/bound_stage.hpp"

namespace headrace::detail::opencl {

// How an `Array` lies in a stage that has been sent to a device.
struct SentArray {
  u64 at;  // within the batch's input
  u32 size;
  u32 columns;
};

// Where the stage's struct has its arrays, and the bytes in an element of each.
struct ArrayPlace {
  u32 offset;
  u32 element_bytes;
};
std::vector<ArrayPlace> arrays_of(const BoundStage& stage);

// Throws `InputError` if the stage needs what the device lacks.
std::string program_text(const BoundStage& stage, const DeviceFacts& device, u32 team,
                         bool resident);

// A compiler's messages about such a text, with lines counted from the start of the stage's body.
std::string with_body_lines(std::string log, std::string_view text);

// The program with which `supports_resident_kernel` tests a device.
std::string trial_text();

}  // namespace headrace::detail::opencl
