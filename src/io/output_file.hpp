// A file or standard output that can be left while it is blocked.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "io/file.hpp"

namespace headrace::detail {

// Throws the `InputError` that opening `path` for writing can be seen to bring. It opens nothing.
void check_writable(const std::string& node, const std::string& path);

class OutputFile {
 public:
  // "-" is standard output.
  OutputFile(std::string node, const std::string& path);

  // Returns how much was written: less than all only if the file blocks while `urgent` is set.
  // Throws `Error`.
  u64 write(std::string_view bytes, const std::atomic<bool>& urgent);

  // Writes over the file's first bytes, and leaves the place for `write` as it is. Throws `Error`.
  void rewrite_start(std::string_view bytes);

 private:
  [[noreturn]] void fail() const;

  std::string node_;
  std::string name_;
  Descriptor file_;
  bool regular_;
};

}  // namespace headrace::detail
