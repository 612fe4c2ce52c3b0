// Connects a node's declared parameters with a user's settings, and with help.
#pragma once

#include <headrace/error.hpp>
#include <headrace/pipeline.hpp>
#include <string>
#include <utility>
#include <vector>

#include "base/node_error.hpp"
#include "base/setting_syntax.hpp"

namespace headrace::detail {

// Replaces `-` with `_`, since a setting may be spelled like its command-line flag.
std::string canonical(std::string name);

// Resolves a relative `path` against the folder of the vertex's pipeline file.
std::string path_from(const Graph::Vertex& vertex, const std::string& path);

// The visitor for a node's `parameters` function. It sets each member for which the user has given
// a setting.
class Binder {
 public:
  explicit Binder(const Graph::Vertex& vertex) : vertex_(vertex) {}

  template <class T>
  void operator()(T& member, const Parameter& parameter) {
    with_setting(parameter, [&](const Value& value) {
      parse(value, parameter, member);
      if constexpr (std::is_same_v<T, Path>) member = {path_from(vertex_, member)};
    });
  }

  // Calls `use(value)` if the parameter is set. `use` may throw `Unparsable`.
  template <class Use>
  void with_setting(const Parameter& parameter, Use use) {
    const Value* value = find(parameter.name);
    if (value == nullptr) return;
    try {
      use(*value);
    } catch (const Unparsable& fault) {
      const std::string quoted = fault.value ? in_quotes(*fault.value) + " " : "";
      refuse(vertex_.name, std::string("`") + parameter.name + "` " + quoted + fault.remedy,
             value->line);
    }
  }

  // Refuses any setting that no parameter has claimed.
  void finish() const;

 private:
  const Value* find(const std::string& name);

  const Graph::Vertex& vertex_;
  std::vector<std::string> declared_;
};

template <class Node>
Node bind(const Graph::Vertex& vertex) {
  Node node;
  Binder binder(vertex);
  node.parameters(binder);
  binder.finish();
  return node;
}

inline ParameterInfo info_of(const Parameter& parameter, Syntax syntax) {
  return {parameter.name, std::move(syntax.form), parameter.unit, parameter.help,
          std::move(syntax.default_text)};
}

template <class Node>
std::vector<ParameterInfo> list_parameters() {
  std::vector<ParameterInfo> list;
  auto declare = [&](const auto& member, const Parameter& parameter) {
    list.push_back(info_of(parameter, syntax_of(member, parameter)));
  };
  Node().parameters(declare);
  return list;
}

}  // namespace headrace::detail
