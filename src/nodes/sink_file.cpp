// Locks a sink's file, protects a recording in it, and finds how much of it a resumed run keeps.
#include "nodes/sink_file.hpp"

#include <fstream>
#include <utility>

#include "base/settings.hpp"
#include "formats/recording.hpp"

namespace headrace::detail {

SinkFile::SinkFile(std::string sink, const FileSinkSettings& settings)
    : node(std::move(sink)), path(settings.path), overwrite(settings.overwrite) {
  locks.emplace_back(node, path);
  if (!is_occupied()) return;
  std::string start(recording_magic.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  if (start == recording_magic) refuse_occupied("already holds a recording");
}

void SinkFile::refuse_occupied(const std::string& problem) const {
  refuse(node, in_quotes(path) + " " + problem +
                   "; write to another file, or give `overwrite` to replace it");
}

void SinkFile::resume_at(u64 record, const LineFormat& format) {
  if (record == 0 || !is_occupied()) return;
  try {
    std::ifstream file(path, std::ios::binary);
    kept_bytes = bytes_before(record, file, format);
  } catch (const Unresumable& fault) {
    refuse_occupied("cannot be resumed at record " + number_text(record) + ": " + fault.reason);
  }
}

void SinkFile::refuse_to_resume(u64 record) const {
  if (record == 0 || !is_occupied()) return;
  refuse_occupied("exists, and only csv and jsonl can be resumed at record " + number_text(record));
}

}  // namespace headrace::detail
