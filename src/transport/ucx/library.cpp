// Loads libucp with dlopen, and keeps it away from the program's signals and standard output.
#include "transport/ucx/library.hpp"

#include <dlfcn.h>
#include <ucs/debug/log_def.h>

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <headrace/error.hpp>
#include <string>

#include "base/load_symbol.hpp"

namespace headrace::detail::net {
namespace {

// UCX logs to standard output, where results go. A run reports its own errors, so UCX's lines are
// shown only if the user asks for them.
ucs_log_func_rc_t log_line(const char* /*file*/, unsigned /*line*/, const char* /*function*/,
                           ucs_log_level_t level, const ucs_log_component_config_t* /*component*/,
                           const char* format, va_list values) {
  if (level == UCS_LOG_LEVEL_FATAL || secure_getenv("UCX_LOG_FILE") != nullptr) {
    return UCS_LOG_FUNC_RC_CONTINUE;
  }
  if (secure_getenv("UCX_LOG_LEVEL") != nullptr) {
    std::array<char, 1024> text{};
    std::vsnprintf(text.data(), text.size(), format, values);
    std::fputs(("UCX: " + std::string(text.data()) + "\n").c_str(), stderr);
  }
  return UCS_LOG_FUNC_RC_STOP;
}

// Loading UCX installs handlers for these signals, so the program's own are restored afterwards.
void* open_library() {
  constexpr std::array signals{SIGHUP, SIGILL, SIGBUS, SIGFPE, SIGSEGV};
  std::array<struct sigaction, signals.size()> actions{};
  for (unsigned i = 0; i < signals.size(); ++i) sigaction(signals.at(i), nullptr, &actions.at(i));
  void* library = dlopen("libucp.so.0", RTLD_NOW);
  for (unsigned i = 0; i < signals.size(); ++i) sigaction(signals.at(i), &actions.at(i), nullptr);
  if (library != nullptr) return library;
  throw Error(std::string("cannot load UCX: ") + dlerror() + "; install libucx0");
}

Ucx load_ucx() {
  void* library = open_library();
  const auto find = [&](const char* name, auto& function) {
    load_symbol<Error>(library, name, function, "this UCX", "; install 1.13 or later");
  };
  Ucx calls{};
#define HEADRACE_UCX_FIND(name) find(#name, calls.name);
  HEADRACE_UCX_CALLS(HEADRACE_UCX_FIND)
  void (*push_handler)(ucs_log_func_t) = nullptr;
  find("ucs_log_push_handler", push_handler);
  push_handler(log_line);
  return calls;
}

}  // namespace

const Ucx& ucx() {
  static const Ucx calls = load_ucx();
  return calls;
}

void check(ucs_status_t status, const char* what) {
  if (status == UCS_OK) return;
  throw Error(std::string("UCX cannot ") + what + ": " + ucx().ucs_status_string(status) +
              "; set UCX_LOG_LEVEL=diag to see why");
}

}  // namespace headrace::detail::net
