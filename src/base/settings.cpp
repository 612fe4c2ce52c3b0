// Looks up a node's settings by name, and refuses those that are unknown or set twice.
#include "base/settings.hpp"

#include <algorithm>
#include <filesystem>

namespace headrace::detail {

std::string canonical(std::string name) {
  std::ranges::replace(name, '-', '_');
  return name;
}

std::string path_from(const Graph::Vertex& vertex, const std::string& path) {
  if (path.empty() || path == "-") return path;
  return std::filesystem::path(vertex.folder) / path;
}

const Value* Binder::find(const std::string& name) {
  if (std::ranges::find(declared_, name) != declared_.end()) {
    refuse(vertex_.name, vertex_.type + " declares " + in_quotes(name) +
                             ", which is taken; give the parameter another name");
  }
  declared_.push_back(name);
  const Value* found = nullptr;
  for (const auto& [key, value] : vertex_.settings) {
    if (canonical(key) != name) continue;
    if (found != nullptr) refuse(vertex_.name, "`" + name + "` is set twice; remove one");
    found = &value;
  }
  return found;
}

void Binder::finish() const {
  for (const auto& [key, value] : vertex_.settings) {
    if (std::ranges::find(declared_, canonical(key)) != declared_.end()) continue;
    refuse(vertex_.name,
           in_quotes(key) + " is not a parameter of " + vertex_.type + ", which takes " +
               (declared_.empty() ? "none" : joined(declared_, ", ")) + suggestion(key, declared_),
           value.line);
  }
}

}  // namespace headrace::detail
