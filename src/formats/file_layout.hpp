// Works out which of a file's samples make each record.
#pragma once

#include <optional>

#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

struct FileLayout {
  StoredArray array;  // has its `start` unless it has a decoder or lies in a pipe
  Extents record;
  std::optional<u64> stated_records = {};  // how many records the file says it has
  bool is_raw = false;
  u64 header_at = 0;  // from where `read_layout` can read the file again
};

// Detects the format, and reads up to the first record. Throws `InputError`.
FileLayout read_layout(InputFile& file, const FileSettings& settings, const ReadRequest& request);

// `read_layout` in two steps, for a raw pipe that is not to be read yet. The first takes the layout
// from the settings alone, and the second later checks the pipe's start and skips `offset`.
FileLayout stated_layout(const FileSettings& settings);
void begin_raw_pipe(InputFile& file, u64 offset);

}  // namespace headrace::detail
