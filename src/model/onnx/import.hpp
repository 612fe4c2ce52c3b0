// Turns an ONNX model into a program.
#pragma once

#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// `shapes` has the shape of each of the graph's inputs, with no free axis. The program has those
// inputs and the named `outputs`, in order. Nodes that these do not need are ignored. Throws
// `ModelError`, which names every node at fault and follows the file's name.
Program import_onnx(const OnnxModel& model, const std::vector<Dims>& shapes,
                    const std::vector<std::string>& outputs);

}  // namespace headrace::detail::model
