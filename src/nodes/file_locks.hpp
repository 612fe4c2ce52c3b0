// Keeps runs, in any process, off each other's files. The locks are on two bytes past any data:
//
// | Byte    | Held alone by                           | Shared by                            |
// |---------|-----------------------------------------|--------------------------------------|
// | writing | a sink, until it ends                   | runs whose standard output it is     |
// | reading | a sink, until it has emptied the file   | runs that read it                    |
//
// So a file that is being written can be read, and one that is being read is never replaced. Only
// regular files are locked. On a file system that has no locks, nothing is refused.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <memory>
#include <string>

#include "base/descriptor.hpp"

namespace headrace::detail {

// A deleter that unlocks the file. Closing is not enough, since a child of `fork` shares the locks.
struct Unlock {
  void operator()(Descriptor* file) const;
};
using LockedFile = std::unique_ptr<Descriptor, Unlock>;

class ReadLock {
 public:
  // "-" is standard input. Throws `InputError` if a sink is about to replace the file.
  ReadLock(const std::string& node, const std::string& path);

 private:
  LockedFile file_;
};

class WriteLock {
 public:
  // "-" is standard output. Makes the file if there is none, and changes none that exists. Throws
  // `InputError`.
  WriteLock(const std::string& node, const std::string& path);
  WriteLock(const WriteLock&) = delete;
  WriteLock& operator=(const WriteLock&) = delete;
  ~WriteLock();

  // Absolute and without links. Empty unless the path names a regular file.
  const std::string& real_path() const { return real_path_; }
  // The size of a regular file other than standard output, and otherwise 0.
  u64 bytes() const;

  // Whether the file outlasts the lock. At first, only one that already existed does.
  void keep_file(bool keeps) { keeps_file_ = keeps; }
  // Releases the reading byte, once the file has been emptied.
  void admit_readers();

 private:
  const char* try_lock(const std::string& node, const std::string& path);

  LockedFile file_;
  std::string real_path_;
  bool is_standard_output_;
  bool keeps_file_ = true;
};

}  // namespace headrace::detail
