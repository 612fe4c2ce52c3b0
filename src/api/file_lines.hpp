// Points an error at its place in the pipeline's file.
#pragma once

#include <headrace/pipeline.hpp>

#include "base/node_error.hpp"

namespace headrace::detail {

// Throws the error, led by "FILE:LINE: " if the graph was read from a file.
[[noreturn]] void throw_with_file_line(const Graph& graph, const NodeError& error);

// Calls `step`, and adds the pipeline file's name and line to any `NodeError`.
template <class Step>
auto with_file_line(const Graph& graph, Step step) {
  try {
    return step();
  } catch (const NodeError& error) {
    throw_with_file_line(graph, error);
  }
}

}  // namespace headrace::detail
