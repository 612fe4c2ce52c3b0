// Gives a library an input in which it can seek.
#pragma once

#include "base/input_file.hpp"

namespace headrace::detail {

// The file of a format that `seeks`. The library gets a descriptor or its path, and never the
// user's path.
class SeekableFile {
 public:
  explicit SeekableFile(InputFile& file);

  int descriptor() const { return file_.descriptor().number(); }
  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor()); }
  u64 size() const { return size_; }

  // Switches to a temporary copy that is padded with zeros to `size` bytes.
  void pad_to(u64 size);

 private:
  InputFile& file_;
  u64 size_;
};

}  // namespace headrace::detail
