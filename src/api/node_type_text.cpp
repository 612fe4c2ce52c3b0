// Describes a type of node, for the command's and Python's lists and for the manual.
#include <algorithm>
#include <array>
#include <headrace/pipeline.hpp>

#include "base/text.hpp"

namespace headrace {
namespace {

// A generated stage lists no ports, since its settings make them.
std::string ports_text(const std::vector<std::string>& names, const NodeTypeInfo& type) {
  if (names.empty()) return type.backends.empty() ? "none" : "named by its settings";
  return detail::joined(names, ", ");
}

std::string backends_text(const std::vector<Backend>& backends) {
  constexpr std::array all{"auto", "cuda", "cpu", "opencl"};
  std::string text;
  for (const Backend backend : backends) {
    text += text.empty() ? "; back ends: " : ", ";
    text += all.at(std::size_t(backend));
  }
  return text;
}

std::string usage_of(const ParameterInfo& parameter) {
  return parameter.name + " = " + (parameter.form.empty() ? "true|false" : parameter.form);
}

std::string notes_on(const ParameterInfo& parameter) {
  std::vector<std::string> notes;
  if (!parameter.unit.empty()) notes.push_back(parameter.unit);
  if (!parameter.default_text.empty()) notes.push_back("default " + parameter.default_text);
  if (parameter.live) notes.emplace_back("live");
  return notes.empty() ? "" : " (" + detail::joined(notes, "; ") + ")";
}

}  // namespace

std::string to_text(const NodeTypeInfo& type) {
  std::string text = type.name + ": " + type.help + "\n  inputs: " + ports_text(type.inputs, type) +
                     "; outputs: " + ports_text(type.outputs, type) + backends_text(type.backends);
  std::size_t width = 0;
  for (const ParameterInfo& parameter : type.parameters) {
    width = std::max(width, usage_of(parameter).size());
  }
  for (const ParameterInfo& parameter : type.parameters) {
    std::string usage = usage_of(parameter);
    usage.resize(width + 2, ' ');
    text += "\n  " + usage + parameter.help + notes_on(parameter);
  }
  return text;
}

}  // namespace headrace
