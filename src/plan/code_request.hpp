// What a node's stage is chosen or generated for.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>

#include "plan/plan.hpp"

namespace headrace::detail {

struct CodeRequest {
  Element element;  // of the first input
  // By the name that the connection gives the port, which is "in" if it gives none. One with a
  // `delay` is left out, since its format may depend on this node's own.
  std::map<std::string, Format> inputs;
  std::set<std::string> delayed_inputs;
  std::map<std::string, Format> delayed_formats;  // of those that come from an earlier node
  std::set<std::string> held_inputs;
  std::set<std::string> outputs;  // that are connected, named likewise
  // Of the processor that the node is placed on. The call opens that, so ask only if it matters.
  // `operations` are the stage's for each record.
  std::function<Capacity(u64 operations)> capacity;
  ArrayLoader load_array;
};

}  // namespace headrace::detail
