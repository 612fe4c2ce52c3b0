// The `formula` and `select` nodes, and the way for other types of node to be a formula.
#pragma once

#include "graph/stage_source.hpp"
#include "plan/code_request.hpp"

namespace headrace::detail::model {

struct FormulaSpec {
  std::string text;
  Value::Table with = {};  // the first values of its live names
  bool selects = false;
  std::vector<std::string> columns = {};  // of a selection
};

// The stage has a live array for each name of `with`, and takes the planner's settings. So a type
// of node with settings of its own takes those out before it calls the result's `translate`, and
// may put new values for the arrays in. All of these throw `InputError`.
FoundCode generate_from(const FormulaSpec& spec, const Graph::Vertex& vertex,
                        const CodeRequest& request);

NodeTypeInfo formula_info();
NodeTypeInfo select_info();
FoundCode generate_formula(const Graph::Vertex& vertex, const CodeRequest& request);
FoundCode generate_select(const Graph::Vertex& vertex, const CodeRequest& request);

}  // namespace headrace::detail::model
