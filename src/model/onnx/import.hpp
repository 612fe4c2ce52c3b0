// Turns an ONNX model into a program.
#pragma once

#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// `shapes` has the shape of each of the graph's inputs, with no free axis. The program has those
// inputs and the named `outputs`, in order. Nodes that these do not need are ignored. Throws
// `ModelError`, which names every node at fault and follows the file's name. No computed tensor
// may have more than `most_values`, and the other limits are in proportion.
Program import_onnx(const OnnxModel& model, const std::vector<Dims>& shapes,
                    const std::vector<std::string>& outputs, u64 most_values = max_run_time_values);

}  // namespace headrace::detail::model
