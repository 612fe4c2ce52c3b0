// What the run-time compilers must know of a user's header before they read it.
//
// A header is compiled in the global namespace, which also sees Headrace's names. If it declares
// one of those itself, C++ would find the two ambiguous. Such a header is put in a namespace of its
// own instead, within which its names hide all others.
#pragma once

#include <string>
#include <string_view>

#include "backend/cpp_outline.hpp"
#include "graph/stage_source.hpp"

namespace headrace::detail {

// Whether the name in an `#include` is of a header that comes with CUDA.
bool is_cuda_header(std::string_view name);

// Of one header or several, with the user's files that they include.
struct HeaderOutline {
  CppNames files;
  CppNames libraries;  // what they include from elsewhere
  CppNames names;      // that they declare in the global namespace
  // They add to a library's namespace, or write `::name` for a name of their own.
  bool must_stay_global = false;
  bool mentions_cuda_only = false;
  bool has_extern_shared = false;

  // `source` is a user's.
  void add(const StageSource& source);
  void add(const HeaderOutline& other);

  // `taken` has the names that other headers have put in the global namespace.
  bool needs_namespace(const CppNames& taken = {}) const;

  // Text that includes the libraries, and then these headers within `namespace name`. The
  // libraries' guards keep them out of it.
  std::string in_namespace(const std::string& name, const std::vector<std::string>& headers) const;
};

bool have_any_in_common(const CppNames& some, const CppNames& others);

// Text that names a stage `alias`. `type` is looked up within `name_space`.
std::string alias_in(const std::string& name_space, const std::string& alias,
                     const std::string& type);

}  // namespace headrace::detail
