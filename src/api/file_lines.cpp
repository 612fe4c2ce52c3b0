// Finds the line that an error about a node is about.
#include "api/file_lines.hpp"

#include <algorithm>

#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// The line of the first setting that the message names, or else of the node.
u32 line_in(const Graph::Vertex& vertex, const std::vector<NodeError::Mention>& mentions) {
  for (const auto& [is_setting, text] : mentions) {
    for (const auto& [key, value] : vertex.settings) {
      const bool matches =
          is_setting
              ? text == canonical(key)
              : key == "path" && in_quotes(path_from(vertex, value.text())).starts_with(text);
      if (matches && value.line != 0) return value.line;
    }
  }
  return vertex.line;
}

}  // namespace

void throw_with_file_line(const Graph& graph, const NodeError& error) {
  if (graph.file.empty()) throw error;
  const auto vertex = std::ranges::find(graph.vertices, error.node(), &Graph::Vertex::name);
  u32 line = error.details().line;
  if (line == 0 && vertex != graph.vertices.end())
    line = line_in(*vertex, error.details().mentions);
  throw in_file(error, graph.file, line);
}

}  // namespace headrace::detail
