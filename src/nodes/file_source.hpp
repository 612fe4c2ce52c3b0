// The source that reads records from a file or a pipe, and its settings.
#pragma once

#include <string>

#include "formats/file_layout.hpp"
#include "nodes/full_scale.hpp"
#include "run/node_interface.hpp"

namespace headrace::detail {

// The `repeat` setting: a number of passes, or `forever`.
struct Repeat {
  u64 passes = 1;
};

void parse(const Value& value, const Parameter& parameter, Repeat& out);
Syntax syntax_of(const Repeat& value, const Parameter& parameter);

// The node type `file`.
struct FileSource : FileSettings {
  static constexpr const char* help =
      "Reads records from a recording, an array, a picture, an export, a raw file or a pipe";

  FullScale full_scale;
  bool as_frames = false;
  Duration period{};
  bool unpaced = false;
  Repeat repeat;
  u64 first_record = 0;
  RecordKind record_kind = RecordKind::rows;  // no setting: the pipeline tells

  template <class Declare>
  void parameters(Declare& declare) {
    FileSettings::parameters(declare);
    full_scale.parameters(declare);
    declare(as_frames, {"as_frames", "A 2-D array is one frame, and not a record for each row"});
    declare(period,
            {"period", "Deliver one record this often, and lose those that find the ring full"});
    declare(unpaced, {"unpaced", "Replay a recording at full speed, not at its own pace"});
    declare(repeat,
            {"repeat", "Read the file this many times, with the records' numbers running on"});
    declare(first_record, {"first_record", "Pass over the records with lower numbers"});
  }

  Source open(const std::string& node, const Startup& startup) const;
};

}  // namespace headrace::detail
