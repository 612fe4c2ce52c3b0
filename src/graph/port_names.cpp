// Looks ports up by name, and words the error for one that a node lacks.
#include "graph/port_names.hpp"

#include <algorithm>

#include "base/settings.hpp"
#include "graph/node_order.hpp"

namespace headrace::detail {

std::optional<u32> find_port(const std::vector<PortType>& ports, const std::string& name,
                             bool is_input) {
  const auto found = std::ranges::find(ports, name, &PortType::name);
  if (found != ports.end()) return u32(found - ports.begin());
  return ports.size() == 1 && name == (is_input ? "in" : "out") ? std::optional(0U) : std::nullopt;
}

u32 port_of(const std::vector<PortType>& ports, const Graph::Edge& edge, bool is_input) {
  const Port& port = is_input ? edge.to : edge.from;
  if (const std::optional<u32> found = find_port(ports, port.name, is_input)) return *found;
  // In the middle of "a -> b.x -> c", x may name an output. The next connection checks that.
  if (is_input && edge.to_mid_chain && ports.size() == 1) return 0;
  std::vector<std::string> names;
  for (const PortType& known : ports) names.push_back(known.name);
  const std::string kind = is_input ? "input" : "output";
  if (names.empty()) refuse(name_of(edge), port.node + " has no " + kind, edge.line);
  if (port.name == (is_input ? "in" : "out")) {
    refuse(name_of(edge),
           port.node + " has the " + kind + "s " + joined(names, ", ") + "; name one, as in " +
               port.node + "." + names[0],
           edge.line);
  }
  refuse(name_of(edge),
         in_quotes(port.name) + " is not an " + kind + " of " + port.node + ", which has " +
             joined(names, ", ") + suggestion(port.name, names),
         edge.line);
}

}  // namespace headrace::detail
