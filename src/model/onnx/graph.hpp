// An ONNX model as its file describes it, and the reading of that file.
#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "model/program.hpp"

namespace headrace::detail::model {

// Of graphs within graphs, and of calls of functions.
inline constexpr u32 max_nesting = 16;
// Those of a loop count once for each turn.
inline constexpr u32 max_nodes = 100'000;

struct OnnxTensor {
  Dims shape;
  Dtype type = Dtype::float32;  // a truth value is a uint8, and a bfloat16 a float32
  std::vector<double> values;
  bool is_narrow = false;  // see `Tensor`
  bool is_truth = false;   // likewise
  std::string problem;     // why it cannot be used, which matters only if a node needs it
};

// The type that stands for one of ONNX's numbered types, if any does.
std::optional<Dtype> type_numbered(i64 number);
inline constexpr i64 onnx_bool = 9;
inline constexpr i64 onnx_bfloat16 = 16;

struct OnnxGraph;

// A single number is a list of one, and so is a single text.
struct OnnxAttribute {
  std::vector<i64> integers;
  std::vector<double> reals;
  std::vector<std::string> texts;
  std::shared_ptr<const OnnxTensor> tensor;
  std::shared_ptr<const OnnxGraph> graph;
  std::string reference;  // in a function: the caller's attribute that this one stands for
};

using OnnxAttributes = std::map<std::string, OnnxAttribute, std::less<>>;

struct OnnxNode {
  std::string name;
  std::string type;
  std::string domain;               // empty for ONNX's own
  std::vector<std::string> inputs;  // one that is left out has no name
  std::vector<std::string> outputs;
  OnnxAttributes attributes;

  // The type, after any domain and a dot.
  std::string key() const { return domain.empty() ? type : domain + "." + type; }
};

struct OnnxPort {
  std::string name;
  std::optional<Dtype> type;  // empty unless it is a tensor of numbers
  std::optional<Dims> shape;  // a free axis has the length -1
  bool is_truth = false;
};

struct OnnxGraph {
  std::vector<OnnxNode> nodes;
  std::map<std::string, OnnxTensor> initializers;
  std::vector<OnnxPort> inputs;  // without those that have an initializer
  std::vector<OnnxPort> outputs;
  u64 bytes = 0;  // in the file, without its tensors: a measure of the work of walking it
};

struct OnnxFunction {
  OnnxGraph body;
  OnnxAttributes defaults;
};

struct OnnxModel {
  OnnxGraph graph;
  std::map<std::string, OnnxFunction> functions;  // by `OnnxNode::key`
  std::map<std::string, i64> opsets;              // by domain
  std::vector<std::string> data_files;            // that external tensors came from
  u64 weights = 0;                                // the count of values in its tensors
};

// External data is looked for in `folder`. Throws `ModelError`, whose words follow the file's name.
OnnxModel read_onnx(std::string_view bytes, const std::string& folder);

}  // namespace headrace::detail::model
