// Comes before a user's header, so that a stage needs no include and no qualified name.
#pragma once

#include <headrace/detail/platform/standard_library.hpp>
#include <headrace/detail/stage/half_limits.hpp>
#include <headrace/stage.hpp>

using namespace headrace;  // NOLINT(*-using-namespace, *-global-names-in-headers)
