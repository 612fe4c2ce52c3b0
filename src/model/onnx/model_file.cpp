// Parses `state`, reads a model's file, and checks one against the other.
#include "model/onnx/model_file.hpp"

#include <algorithm>
#include <filesystem>

#include "base/input_file.hpp"
#include "base/node_error.hpp"

namespace headrace::detail::model {
namespace {

constexpr u64 max_file_bytes = u64{1} << 30;

void check_state(const std::string& node, const std::string& name,
                 const std::vector<OnnxPort>& ports, const std::string& kind) {
  const std::vector<std::string> names = names_of(ports);
  if (std::ranges::count(names, name) != 0) return;
  refuse(node, "`state` names " + in_quotes(name) + ", which is no " + kind +
                   " of the model; it has " + listed(names) + suggestion(name, names));
}

}  // namespace

bool StateLinks::has_input(const std::string& name) const {
  return std::ranges::count(*this, name, &value_type::first) != 0;
}

bool StateLinks::has_output(const std::string& name) const {
  return std::ranges::count(*this, name, &value_type::second) != 0;
}

void parse(const Value& value, const Parameter& /*parameter*/, StateLinks& links) {
  const auto add = [&](std::string_view input, std::string_view output) {
    if (links.has_input(std::string(input))) reject(input, "is fed twice");
    links.emplace_back(input, output);
  };
  if (value.table() != nullptr) {
    for (const auto& [input, output] : *value.table()) add(input, output.text());
  } else if (const std::string text = value.text(); !text.empty()) {
    for (const std::string_view pair : split(text, ",")) {
      const std::vector<std::string_view> names = split(pair, "=");
      if (names.size() != 2) reject(pair, "is not INPUT=OUTPUT");
      add(trimmed(names[0]), trimmed(names[1]));
    }
  }
}

Syntax syntax_of(const StateLinks& /*links*/, const Parameter& /*parameter*/) {
  return {"INPUT=OUTPUT,...", ""};
}

void with_model(const std::string& node, const std::string& path, const StateLinks& state,
                const std::function<void(const OnnxModel&)>& use) {
  InputFile file(node, path);
  // It may be read again, and its weights may lie beside it.
  if (!file.remaining()) file.refuse("is a pipe or a device; give the model in a file");
  if (file.remaining() > max_file_bytes)
    file.refuse("is past the limit of " + bytes_text(max_file_bytes));
  // A copy, since a trainer may write the file anew at any moment.
  std::string bytes(file.remaining().value_or(0), '\0');
  bytes.resize(file.read(reinterpret_cast<u8*>(bytes.data()), bytes.size()));
  try {
    const OnnxModel model = read_onnx(bytes, std::filesystem::path(path).parent_path());
    for (const auto& [input, output] : state) {
      check_state(node, input, model.graph.inputs, "input");
      check_state(node, output, model.graph.outputs, "output");
    }
    use(model);
  } catch (const ModelError& error) {
    file.refuse(error.what());
  }
}

std::string listed(std::vector<std::string> names) {
  std::ranges::transform(names, names.begin(), printable);
  return joined(names, ", ");
}

std::vector<std::string> names_of(const std::vector<OnnxPort>& ports) {
  std::vector<std::string> names;
  names.reserve(ports.size());
  for (const OnnxPort& port : ports) names.push_back(port.name);
  return names;
}

}  // namespace headrace::detail::model
