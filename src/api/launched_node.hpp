// The node type `launched`, whose stage is a function of the program's.
#pragma once

#include "api/catalog.hpp"

namespace headrace::detail {

NodeType launched_type();

}  // namespace headrace::detail
