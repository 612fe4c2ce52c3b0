// Tells a user at a terminal that the command is waiting for a compiler, and for how long.
#pragma once

#include <thread>

namespace headrace::cli {

// Keeps a line on standard error up to date, until the thread is destroyed.
std::jthread show_compile_progress();

}  // namespace headrace::cli
