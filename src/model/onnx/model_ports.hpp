// Matches a model's inputs and outputs with a node's connections and its `state`.
#pragma once

#include "model/onnx/model_file.hpp"
#include "plan/code_request.hpp"

namespace headrace::detail::model {

// Each list has the ports first, and then the states.
struct ModelPorts {
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<Dtype> samples;          // of each input port
  std::map<std::string, Dims> shapes;  // of each input
};

// Throws `InputError`.
ModelPorts match_ports(const std::string& node, const OnnxGraph& graph, const StateLinks& states,
                       const CodeRequest& request);

}  // namespace headrace::detail::model
