// `RecordingFile`: reads a recording as it was written, with no run.
#pragma once

#include <headrace/element.hpp>
#include <headrace/reader.hpp>
#include <memory>
#include <string>

namespace headrace {

// Its calls throw `InputError`, also at a record that is damaged.
class RecordingFile {
 public:
  explicit RecordingFile(const std::string& path);

  StreamType type() const;
  // The Unix time at which its timestamps are 0.
  Duration epoch() const;
  // The next record, whose values are valid until the one after, or `Status::ended`.
  Result<std::byte> next();
  // After the end: empty, unless the recording was not closed or is cut off.
  std::string note() const;

 private:
  struct Core;
  std::shared_ptr<Core> core_;
};

}  // namespace headrace
