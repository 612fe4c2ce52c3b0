// A node's `model` and `state`, as the node and `model_info` both read them.
#pragma once

#include "base/setting_syntax.hpp"
#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

// Each is a model's input, and the output that feeds it for the next record.
struct StateLinks : std::vector<std::pair<std::string, std::string>> {
  bool has_input(const std::string& name) const;
  bool has_output(const std::string& name) const;
};

// From a table, or from its pairs as text.
void parse(const Value& value, const Parameter& parameter, StateLinks& links);
using detail::syntax_of;
Syntax syntax_of(const StateLinks& links, const Parameter& parameter);

// Calls `use` with the model, whose `state` has been checked. Throws `InputError`, which a
// `ModelError` becomes.
void with_model(const std::string& node, const std::string& path, const StateLinks& state,
                const std::function<void(const OnnxModel&)>& use);

// Such as "x, y".
std::string listed(std::vector<std::string> names);
std::vector<std::string> names_of(const std::vector<OnnxPort>& ports);

}  // namespace headrace::detail::model
