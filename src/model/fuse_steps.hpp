// Turns a program of single operations into one of few steps.
#pragma once

#include "model/program.hpp"

namespace headrace::detail::model {

// Drops what no output needs, and moves element-wise steps into their neighbours. So a layer gets
// its bias, normalisation and activation. Throws `ModelError` if too many steps are left.
void fuse_steps(Program& program);

}  // namespace headrace::detail::model
