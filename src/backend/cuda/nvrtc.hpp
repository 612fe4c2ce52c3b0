// NVRTC, loaded on first use so that one binary starts on any machine.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace headrace::detail {

struct NvrtcFacts {
  int major = 0;
  int minor = 0;
  std::vector<int> architectures;  // that it compiles for, in rising order
  std::string folder;              // of its library

  // Such as "NVRTC 13.0".
  std::string name() const;
};

// All that NVRTC is given.
struct NvrtcInput {
  std::string text;
  std::map<std::string, std::string> headers;  // each one's text, by name
  std::vector<std::string> options;
};

struct NvrtcOutput {
  std::string log;
  std::string ptx;    // empty if the text does not compile
  std::string cubin;  // likewise, and for a virtual architecture
};

// Loads an NVRTC whose code the driver runs. Throws `CudaAbsent`.
const NvrtcFacts& nvrtc();

// Where a toolkit of that major version may be installed, in the order of preference.
std::vector<std::string> toolkit_folders(int major);

NvrtcOutput run_nvrtc(const NvrtcInput& input);

}  // namespace headrace::detail
