// All that a stage needs. docs/reference/stages.md is its manual.
#pragma once

#include <headrace/detail/platform/vectorised.hpp>
#include <headrace/detail/stage/any_number.hpp>
#include <headrace/detail/stage/context.hpp>
#include <headrace/detail/stage/exchange.hpp>
#include <headrace/detail/stage/parameter.hpp>
#include <headrace/detail/stage/ports.hpp>
#include <headrace/detail/team/copy.hpp>
#include <headrace/detail/team/team.hpp>
