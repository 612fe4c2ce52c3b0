// Gives libtiff and cfitsio an input in which they can seek.
#pragma once

#include <cstdio>
#include <memory>

#include "base/input_file.hpp"

namespace headrace::detail {

// The file itself, or a temporary copy of a pipe. The library gets a descriptor, and never the
// user's path.
class SeekableFile {
 public:
  // Nothing of `file` has been read yet, other than by `peek`.
  explicit SeekableFile(InputFile& file);

  int descriptor() const { return descriptor_; }
  u64 size() const { return size_; }

  // Switches to a temporary copy that is padded with zeros to `size` bytes.
  void pad_to(u64 size);

 private:
  struct Close {
    void operator()(std::FILE* copy) const { std::fclose(copy); }
  };

  void make_copy(u64 most);
  [[noreturn]] void refuse_copy() const;

  InputFile& file_;
  std::unique_ptr<std::FILE, Close> copy_;
  int descriptor_;
  u64 size_ = 0;
};

}  // namespace headrace::detail
