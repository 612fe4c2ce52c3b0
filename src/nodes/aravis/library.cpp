// Loads libaravis, and looks up its functions.
#include "nodes/aravis/library.hpp"

#include <dlfcn.h>

#include <headrace/error.hpp>
#include <string>

#include "base/load_symbol.hpp"

namespace headrace::detail {
namespace {

Aravis load_aravis() {
  void* library = dlopen("libaravis-0.8.so.0", RTLD_NOW);
  if (library == nullptr) {
    throw Error(std::string("cannot load Aravis: ") + dlerror() + "; install libaravis-0.8-0");
  }
  Aravis calls{};
#define HEADRACE_ARAVIS_FIND(name) \
  load_symbol<Error>(library, #name, calls.name, "this Aravis", "; install 0.8.25 or later");
  HEADRACE_ARAVIS_CALLS(HEADRACE_ARAVIS_FIND)
  return calls;
}

}  // namespace

const Aravis& aravis() {
  static const Aravis calls = load_aravis();
  return calls;
}

}  // namespace headrace::detail
