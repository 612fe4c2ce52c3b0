// The `onnx` node: a trained network as one generated stage.
#pragma once

#include "graph/stage_source.hpp"
#include "plan/code_request.hpp"

namespace headrace::detail::model {

NodeTypeInfo onnx_info();
// Throws `InputError`.
FoundCode generate_onnx(const Graph::Vertex& vertex, const CodeRequest& request);

}  // namespace headrace::detail::model
