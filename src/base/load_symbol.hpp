// For the libraries that are loaded on first use.
#pragma once

#include <dlfcn.h>

#include <string>

namespace headrace::detail {

// Throws `Failure`, with the message "OWNER lacks NAME" and then the `cure`.
template <class Failure, class Function>
void load_call(void* library, const char* name, Function& function, const char* owner,
               const char* cure = "") {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw Failure(std::string(owner) + " lacks " + name + cure);
}

}  // namespace headrace::detail
