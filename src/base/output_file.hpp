// Writes a file, a pipe or standard output. A write that is blocked can be abandoned.
#pragma once

#include <atomic>
#include <headrace/detail/platform/arithmetic.hpp>
#include <string>
#include <string_view>

#include "base/descriptor.hpp"

namespace headrace::detail {

// How messages name the file. Here and below, "-" is standard output.
std::string output_name(const std::string& path);

// Throws `InputError` if it can tell, without opening `path`, that writing to it would fail.
void check_writable(const std::string& node, const std::string& path);

// Returns a descriptor. Creates a missing file, but does not truncate one. Throws `InputError`.
int open_output(const std::string& node, const std::string& path);

class OutputFile {
 public:
  // A named file is truncated to `kept_bytes`, and written from there on.
  OutputFile(std::string node, const std::string& path, u64 kept_bytes = 0);

  // False if the file blocks while `urgent` is set. Throws `Error`.
  bool write(std::string_view bytes, const std::atomic<bool>& urgent);
  // The bytes written by all calls of `write`, even one that failed.
  u64 written() const { return written_; }
  // Removes what was written after the first `bytes`, where the kind of file allows that.
  void cut_back_to(u64 bytes);

  // Neither moves the position of `write`. Both throw `Error`.
  void write_at(u64 position, std::string_view bytes);
  void resize(u64 bytes);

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
