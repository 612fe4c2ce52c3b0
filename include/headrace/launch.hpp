// `Launch`: what the function of a launched node gets for each record. docs/reference/launched.md
// is its manual.
#pragma once

#include <cstddef>
#include <functional>
#include <headrace/element.hpp>
#include <span>

struct CUstream_st;

namespace headrace {

struct Launch {
  // A `cudaStream_t`, on which all the work goes. Null if the node runs on the CPU: the memory is
  // then the host's, and the function does the work itself.
  CUstream_st* stream;
  int device;  // the GPU, as CUDA numbers them. It is the thread's current one.
  std::span<const std::byte> record;
  std::span<std::byte> result;
  const StreamType& record_type;
  const StreamType& result_type;

  template <class T>
  std::span<const T> record_as() const {
    return {reinterpret_cast<const T*>(record.data()), record.size() / sizeof(T)};
  }
  template <class T>
  std::span<T> result_as() const {
    return {reinterpret_cast<T*>(result.data()), result.size() / sizeof(T)};
  }
};

// It writes all of the result, and throws to fail the run.
using LaunchFunction = std::function<void(const Launch&)>;

}  // namespace headrace
