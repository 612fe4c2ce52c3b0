// Looks up a function in a library that is loaded with `dlopen`.
#pragma once

#include <dlfcn.h>

#include <string>

namespace headrace::detail {

// If the symbol is missing, throws `Failure` with the message "OWNER lacks NAME" and then `remedy`.
template <class Failure, class Function>
void load_symbol(void* library, const char* name, Function& function, const char* owner,
                 const char* remedy = "") {
  function = reinterpret_cast<Function>(dlsym(library, name));
  if (function == nullptr) throw Failure(std::string(owner) + " lacks " + name + remedy);
}

}  // namespace headrace::detail
