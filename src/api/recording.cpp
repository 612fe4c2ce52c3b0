// `RecordingFile`: hands a recording's records out as results.
#include <headrace/recording.hpp>

#include "formats/recording_reader.hpp"

namespace headrace {

struct RecordingFile::Core {
  explicit Core(const std::string& path) : file("recording", path), reader(checked(file)) {}

  static detail::InputFile& checked(detail::InputFile& file) {
    if (!is_recording(file)) file.refuse("is not a recording; `headrace info` says what it is");
    return file;
  }

  detail::InputFile file;
  detail::RecordingReader reader;
  detail::Memory values = detail::reserve_pages(reader.format().bytes());
};

RecordingFile::RecordingFile(const std::string& path) : core_(std::make_shared<Core>(path)) {}

StreamType RecordingFile::type() const {
  const detail::Format& format = core_->reader.format();
  return {format.element, format.shape.extents, format.varies};
}

Duration RecordingFile::epoch() const { return Duration(core_->reader.epoch_ns()); }
std::string RecordingFile::note() const { return core_->reader.note(); }

Result<std::byte> RecordingFile::next() {
  const std::optional<detail::RecordedHead> head = core_->reader.read(core_->values.get());
  if (!head) return {.status = Status::ended};
  return {Status::ok,
          head->flags,
          head->sequence,
          Clock::time_point(Duration(head->timestamp_ns)),
          head->tag,
          head->version,
          head->omitted,
          {reinterpret_cast<const std::byte*>(core_->values.get()),
           head->count * core_->reader.format().element.bytes}};
}

}  // namespace headrace
