// What an ONNX model takes and gives, for a program that builds a pipeline around any model.
#pragma once

#include <cstdint>
#include <headrace/value.hpp>
#include <optional>
#include <string>
#include <vector>

namespace headrace {

struct ModelTensor {
  std::string name;
  std::string dtype;  // as the setting takes it; empty unless it is a tensor of numbers
  // A free axis has the length -1. Empty if the model does not say.
  std::optional<std::vector<std::int64_t>> shape;

  // The count of values in a record, for which a free first axis is 1. Empty if it may vary.
  std::optional<std::uint64_t> samples() const;
};

struct ModelInfo {
  std::vector<ModelTensor> inputs;
  std::vector<ModelTensor> outputs;
};

// The tensors that an `onnx` node with this `model` and `state` has as ports. Those of the state
// are left out, unless that leaves no output. Throws `InputError`.
ModelInfo model_info(const std::string& path, const Value& state = "");

// The settings of a `file` node, with a `shape` that cuts its file into records for `input`, unless
// they have one. Throws `InputError` if such a cut would go across the rows of the file's array.
Settings cut_for(const ModelTensor& input, Settings file);

}  // namespace headrace
