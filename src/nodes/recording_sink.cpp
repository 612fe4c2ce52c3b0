// Appends each record, with its head and checksums, to a recording.
#include "nodes/recording_sink.hpp"

#include <algorithm>
#include <utility>

#include "base/settings.hpp"
#include "base/wall_clock.hpp"
#include "formats/checksums.hpp"
#include "formats/recording.hpp"
#include "nodes/file_writer.hpp"

namespace headrace::detail {
namespace {

// Records are only ever added at the end, so whenever the process dies, the file is the start of a
// whole recording.
class RecordingWriter final : public FileWriter {
 public:
  RecordingWriter(SinkFile sink_file, const Format& format)
      : FileWriter(std::move(sink_file), format.element), format_(format) {
    if (format.varies) format_.shape = {{std::max<u64>(format.size(), 1)}};
    buffer() = recording_header(format_, epoch_ns_);
  }

  static void prepare(const SinkFile& sink_file, const Format& format, u64 /*resume_from*/) {
    if (sink_file.is_occupied()) sink_file.refuse_occupied("already exists");
    if (format.size() <= max_samples && format.bytes() <= max_recorded_bytes) return;
    refuse(sink_file.node, "a record of " + format.text() + " is past a recording's limit of " +
                               number_text(max_samples) + " values or " +
                               bytes_text(max_recorded_bytes) +
                               "; cap the count, or write csv or jsonl");
  }

 private:
  void append(const Result<std::byte>& result) override {
    const u64 count = result.values.size() / element().bytes;
    // A change of a stage's ranges can raise the count past what the plan foresaw.
    if (count > format_.size()) {
      format_.shape = {{count}};
      file().write_at(0, recording_header(format_, epoch_ns_));
    }
    append_head({.version = result.version,
                 .sequence = result.sequence,
                 .timestamp_ns = result.timestamp.time_since_epoch().count(),
                 .tag = result.tag,
                 .omitted = result.omitted,
                 .flags = result.flags,
                 .count = u32(count),
                 .values_check = crc32c(result.values)});
    append_bytes(result.values);
  }

  void append_end(u64 records) override {
    append_head({.sequence = records, .count = RecordedHead::end_count});
  }

  void append_head(RecordedHead head) {
    head.check = head.compute_check();
    append_bytes(std::as_bytes(head.bytes()));
  }

  Format format_;
  i64 epoch_ns_ = unix_time_of_zero_ns();
};

}  // namespace

Sink RecordingSink::open(const std::string& node) const {
  refuse_stream(node, path, "a recording");
  return file_sink<RecordingWriter>(node, *this);
}

}  // namespace headrace::detail
