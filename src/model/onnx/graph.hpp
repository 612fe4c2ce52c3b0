// An ONNX model as its file describes it, and the reading of that file.
#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "model/program.hpp"

namespace headrace::detail::model {

struct OnnxTensor {
  Dims shape;
  Dtype type = Dtype::float32;  // a truth value is a uint8, and a bfloat16 a float32
  std::vector<double> values;
};

struct OnnxGraph;

// A single number is a list of one, and so is a single text.
struct OnnxAttribute {
  std::vector<i64> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  std::shared_ptr<const OnnxTensor> tensor;
  std::shared_ptr<const OnnxGraph> graph;
};

struct OnnxNode {
  std::string name;
  std::string type;
  std::string domain;               // empty for ONNX's own
  std::vector<std::string> inputs;  // one that is left out has no name
  std::vector<std::string> outputs;
  std::map<std::string, OnnxAttribute, std::less<>> attributes;
};

struct OnnxPort {
  std::string name;
  std::optional<Dtype> type;  // empty unless it is a tensor of numbers
  std::optional<Dims> shape;  // a free axis has the length -1
};

struct OnnxGraph {
  std::vector<OnnxNode> nodes;
  std::map<std::string, OnnxTensor> initializers;
  std::vector<OnnxPort> inputs;  // without those that have an initializer
  std::vector<OnnxPort> outputs;
};

struct OnnxModel {
  OnnxGraph graph;
  std::map<std::string, i64> opsets;    // by domain
  std::vector<std::string> data_files;  // that external tensors came from
};

// External data is looked for in `folder`. Throws `ModelError`, whose words follow the file's name.
OnnxModel read_onnx(std::string_view bytes, const std::string& folder);

}  // namespace headrace::detail::model
