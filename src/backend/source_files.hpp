// The files that a user's header may be compiled from, for either processor. NVRTC does not tell
// which it has read, so every `#include` counts, whatever `#if` it stands under.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headrace::detail {

// What the text includes or asks for with `__has_include`. A name that a macro gives is empty.
std::vector<std::string_view> includes_in(std::string_view text);

struct SourceFiles {
  std::vector<std::string> paths;
  std::string contents;     // of them all, the same wherever they lie
  bool is_complete = true;  // unless a macro names a file
};

// These files, and then all that they include by a path from their own folders.
SourceFiles read_sources(const std::vector<std::string>& first);

// For when a compiler has read the files. Throws `InputError` unless they still have these
// contents, since its code could be of either text.
SourceFiles read_again(const std::vector<std::string>& paths, const std::string& contents);

}  // namespace headrace::detail
