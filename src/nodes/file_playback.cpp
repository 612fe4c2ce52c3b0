// Repeats a file, and renumbers and retimes its records so that the passes form one stream.
#include "nodes/file_playback.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <utility>

namespace headrace::detail {
namespace {

// Times and the positions of samples stay below this, so that no sum of two overflows.
constexpr i64 playback_limit = i64{1} << 61;

// A pipe whose layout the settings state is not read until the run has started. Starting takes a
// GPU seconds, which would otherwise hold up a live source's first records.
bool is_live(const InputFile& file, const FileSource& settings) {
  return !file.remaining() && settings.dtype && !settings.shape.extents.empty() &&
         !settings.picks_a_part();
}

FileLayout layout_in(InputFile& file, const FileSource& settings) {
  const RecordKind kind = settings.as_frames ? RecordKind::frames : settings.record_kind;
  return read_layout(file, settings, {.record_kind = kind, .shows_note = true});
}

}  // namespace

FilePlayback::FilePlayback(const std::string& node, FileSource settings, const Startup& startup)
    : settings_(std::move(settings)),
      file_(std::make_shared<InputFile>(node, settings_.path)),
      is_live_(is_live(*file_, settings_)) {
  if (settings_.repeat.passes != 1 && !file_->remaining()) {
    file_->refuse("is a pipe or a device, which can be read only once; leave out `repeat`");
  }
  file_->on_idle([&](Clock::time_point since) { startup.check_wait(node, since); });
  layout_ = is_live_ ? stated_layout(settings_) : layout_in(*file_, settings_);
  format_ = open_reader();
  if (recording_ != nullptr) first_sequence_ = recording_->first_sequence();
  start_.sequence = first_sequence_;
  file_->on_idle({});
}

Format FilePlayback::open_reader() {
  recording_ = dynamic_cast<RecordingReader*>(layout_.array.decoder.get());
  if (recording_ == nullptr) {
    const RecordType type = records_.emplace(file_, layout_).type();
    return {element_of(type.dtype), type.shape, false, layout_.array.full_scale,
            !layout_.array.tag_meaning.empty()};
  }
  Format format = recording_->format();
  if (!settings_.shape.extents.empty()) {
    if (format.varies || settings_.shape.samples() != format.size()) {
      file_->refuse("is a recording, whose records of " + format.text() +
                    " cannot be cut anew; leave out `shape`");
    }
    format.shape = settings_.shape;
  }
  return format;
}

std::optional<u64> FilePlayback::max_records() const {
  std::optional<u64> count = records_ ? records_->max_records() : recording_->max_records();
  if (count && *count >= playback_limit / settings_.repeat.passes) return std::nullopt;
  if (count) *count *= settings_.repeat.passes;
  return count;
}

void FilePlayback::begin(const std::atomic<bool>& stopping) {
  file_->watch(stopping);
  if (is_live_) begin_raw_pipe(*file_, settings_.offset);
}

std::optional<RecordedHead> FilePlayback::read(u8* values) {
  std::optional<RecordedHead> head = read_any(values);
  while (head && head->sequence < settings_.first_record) {
    head = file_->interrupted() ? std::nullopt : read_any(values);
  }
  if (!head) return std::nullopt;
  if (!origin_ns_) origin_ns_ = head->timestamp_ns;
  head->timestamp_ns -= *origin_ns_;
  return head;
}

std::optional<RecordedHead> FilePlayback::read_any(u8* values) {
  std::optional<RecordedHead> head = read_in_pass(values);
  if (!head && start_next_pass()) head = read_in_pass(values);
  if (!head) return std::nullopt;
  if (count_++ == 0) first_ = *head;

  const u64 step = head->sequence - std::min(head->sequence, first_.sequence);
  const u64 max_step = playback_limit / format_.size();
  if (step >= max_step || start_.sequence - first_sequence_ >= max_step) {
    file_->refuse("has sequence numbers too far apart, at record " + number_text(head->sequence));
  }
  head->sequence = std::max(start_.sequence + step, count_ == 1 ? 0 : last_.sequence + 1);
  const auto since = i64(u64(head->timestamp_ns) - u64(first_.timestamp_ns));
  head->timestamp_ns = std::clamp(start_.timestamp_ns + std::min(since, playback_limit),
                                  last_.timestamp_ns, playback_limit);
  last_ = *head;
  return head;
}

std::optional<RecordedHead> FilePlayback::read_in_pass(u8* values) {
  if (records_) {
    if (!records_->read(values)) return std::nullopt;
    return RecordedHead{.sequence = count_,
                        .tag = records_->tag(),
                        .flags = records_->is_saturated() ? u32{RecordFlag::saturated} : 0,
                        .count = u32(format_.size())};
  }
  std::optional<RecordedHead> head = recording_->read(values);
  if (!head && closing_note_.empty()) closing_note_ = recording_->note();
  return head;
}

// The next pass starts one mean interval after the last record.
bool FilePlayback::start_next_pass() {
  if (count_ == 0 || ++passes_ == settings_.repeat.passes || file_->interrupted()) return false;
  const i64 interval = (last_.timestamp_ns - start_.timestamp_ns) / std::max<i64>(count_ - 1, 1);
  start_ = {.sequence = last_.sequence + 1, .timestamp_ns = last_.timestamp_ns + interval};
  count_ = 0;
  records_.reset();
  // A decoder cannot go back, so a new one starts from the file's header.
  const bool was_decoded = std::exchange(layout_.array.decoder, nullptr) != nullptr;
  if (was_decoded) file_->seek(layout_.header_at);
  try {
    if (was_decoded) layout_ = layout_in(*file_, settings_);
  } catch (const InputError&) {
    // A stop looks like the file's end.
    if (file_->interrupted()) return false;
    throw;
  }
  const Format format = open_reader();
  if (format.element != format_.element || format.shape.extents != format_.shape.extents ||
      format.varies != format_.varies) {
    file_->refuse("has changed to records of " + format.text() + " since it was last read");
  }
  return true;
}

}  // namespace headrace::detail
