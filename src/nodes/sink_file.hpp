// The file of a sink, between the checks that may refuse a run and the run's start.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <list>
#include <string>

#include "base/setting_syntax.hpp"
#include "nodes/file_locks.hpp"
#include "nodes/resume_text.hpp"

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

// It holds its file, and changes nothing in it. All throw `InputError`.
struct Destination {
  Destination(std::string sink, const FileSinkSettings& settings);

  // Whether the file holds something that the user has not given up.
  bool is_occupied() const { return !overwrite && locks.front().bytes() != 0; }
  [[noreturn]] void refuse_occupied(const std::string& problem) const;
  // Sets `kept_bytes` for a run that starts at this record.
  void resume_at(u64 record, const LineFormat& format);

  std::string node;
  std::string path;
  bool overwrite;
  std::list<WriteLock> locks;  // the file's, and then those of any that go with it
  u64 kept_bytes = 0;
};

}  // namespace headrace::detail
