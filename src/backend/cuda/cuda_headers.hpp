// Finds CUDA's own headers, such as cuda_fp16.h and CUB's, for the stages that include them.
#pragma once

#include <string>
#include <vector>

namespace headrace::detail {

struct CudaHeaders {
  std::vector<std::string> folders;
  bool has_cccl = false;  // CUB, Thrust and libcu++
  std::string versions;   // changes when other releases are installed in those folders
};

// Takes only headers of NVRTC's major version, and first those that lie beside it.
CudaHeaders find_cuda_headers();

// What to tell a user whose stage includes one that is not there.
std::string cure_for_missing_cuda_header();

}  // namespace headrace::detail
