// The text of Headrace's own headers, for the run-time compilers.
#pragma once

#include <span>

namespace headrace::detail {

struct EmbeddedHeader {
  const char* name;  // as it is included
  const char* text;
};

// The headers that stages are compiled with, put into the library by cmake/embed.cmake.
std::span<const EmbeddedHeader> embedded_headers();

}  // namespace headrace::detail
