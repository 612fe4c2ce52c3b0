// A sink's file from the checks that may refuse a run until the run starts: locked, but not yet
// changed.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <list>
#include <string>

#include "base/setting_syntax.hpp"
#include "nodes/file_locks.hpp"
#include "nodes/resume_point.hpp"

namespace headrace::detail {

// What every sink that writes a file declares.
struct FileSinkSettings {
  Path path;
  bool overwrite = false;

  template <class Declare>
  void declare_file(Declare& declare, const char* path_help) {
    declare(path, {"path", path_help});
    declare(overwrite, {"overwrite", "Replace a recording, or a file that would be resumed"});
  }
};

// All but `is_occupied` throw `InputError`.
struct SinkFile {
  SinkFile(std::string sink, const FileSinkSettings& settings);

  // Whether the file has contents, and the user has not allowed them to be overwritten.
  bool is_occupied() const { return !overwrite && locks.front().bytes() != 0; }
  [[noreturn]] void refuse_occupied(const std::string& problem) const;
  // Sets `kept_bytes` for a run that starts at this record.
  void resume_at(u64 record, const LineFormat& format);
  // The same for a format that cannot keep earlier records.
  void refuse_to_resume(u64 record) const;

  std::string node;
  std::string path;
  bool overwrite;
  std::list<WriteLock> locks;  // the file's own lock, and then those of any companion files
  u64 kept_bytes = 0;
};

}  // namespace headrace::detail
