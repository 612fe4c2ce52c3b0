// Loads libOpenCL, and turns its error codes into exceptions.
#include "backend/opencl/library.hpp"

#include <dlfcn.h>

#include <headrace/error.hpp>
#include <string>

#include "base/load_symbol.hpp"

#define HEADRACE_LOAD_OPENCL_CALL(Result, name, ...) \
  load_symbol<Absent>(library, #name, calls.name, "the OpenCL loader");

namespace headrace::detail::opencl {
namespace {

Loader open_loader() {
  void* library = dlopen("libOpenCL.so.1", RTLD_NOW);
  if (library == nullptr) throw Absent("no OpenCL loader (libOpenCL.so.1) was found");
  Loader calls{};
  HEADRACE_OPENCL_CALLS(HEADRACE_LOAD_OPENCL_CALL)
  return calls;
}

std::string reason_for(Code code) {
  switch (code) {
    case -4: return "the OpenCL device is out of memory";
    case -5: return "the OpenCL device is out of resources, or a kernel has faulted";
    case -6: return "the host is out of memory";
    case -61: return "the OpenCL device allows no buffer so large; use shorter ranges";
    default: return "OpenCL error " + std::to_string(code);
  }
}

}  // namespace

const Loader& loader() {
  static const Loader calls = open_loader();
  return calls;
}

void check(Code code, const char* action) {
  if (code != 0) throw Error(std::string("cannot ") + action + ": " + reason_for(code));
}

}  // namespace headrace::detail::opencl
