// A file or standard output that can be left while it is blocked.
#pragma once

#include <atomic>
#include <string>
#include <string_view>

#include "base/input_file.hpp"

namespace headrace::detail {

// For a message. Here and below, "-" is standard output.
std::string output_name(const std::string& path);

// Throws the `InputError` that opening `path` for writing can be seen to bring. It opens nothing.
void check_writable(const std::string& node, const std::string& path);

// Makes the file if there is none, and empties nothing. Throws `InputError`.
int open_output(const std::string& node, const std::string& path);

class OutputFile {
 public:
  // A named file is cut to `kept_bytes`, and written from there on.
  OutputFile(std::string node, const std::string& path, u64 kept_bytes = 0);

  // False if the file blocks while `urgent` is set. Throws `Error`.
  bool write(std::string_view bytes, const std::atomic<bool>& urgent);
  // By all calls of `write`, even one that failed.
  u64 written() const { return written_; }
  // Takes back what was written after the first `bytes`, where the kind of file allows that.
  void cut_back_to(u64 bytes);

  // Writes over the file's first bytes, and leaves the place for `write` as it is. Throws `Error`.
  void rewrite_start(std::string_view bytes);

  // Throws the `Error` for this value of `errno`.
  [[noreturn]] void fail(int error) const;

 private:
  std::string node_;
  std::string name_;
  Descriptor file_;
  bool regular_;
  u64 written_ = 0;
};

}  // namespace headrace::detail
