// NVRTC, loaded on first use so that one binary starts on any machine.
#pragma once

#include <string>
#include <vector>

#include "backend/embedded_headers.hpp"

namespace headrace::detail {

struct NvrtcFacts {
  int major = 0;
  int minor = 0;
  std::vector<int> architectures;  // that it compiles for, in rising order

  // Such as "NVRTC 13.0".
  std::string name() const;
};

// All that NVRTC is given.
struct NvrtcInput {
  std::string text;
  std::vector<EmbeddedHeader> headers;
  std::vector<std::string> options;
};

struct NvrtcOutput {
  std::string log;
  std::string ptx;    // empty if the text does not compile
  std::string cubin;  // likewise, and for a virtual architecture
};

// Loads an NVRTC whose code the driver runs. Throws `CudaAbsent`.
const NvrtcFacts& nvrtc();

NvrtcOutput run_nvrtc(const NvrtcInput& input);

}  // namespace headrace::detail
