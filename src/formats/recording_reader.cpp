// Checks each recorded head and its values, and notes a recording that was not closed.
#include "formats/recording_reader.hpp"

#include <utility>

#include "base/text.hpp"
#include "formats/checksums.hpp"

namespace headrace::detail {

RecordingReader::RecordingReader(InputFile& file)
    : file_(file), header_(read_recording_header(file)) {
  first_ = read_head();
}

std::optional<u64> RecordingReader::max_records() const {
  const std::optional<u64> bytes = file_.remaining();
  if (!bytes) return std::nullopt;
  return *bytes / (RecordedHead().bytes(header_.version).size() +
                   (format().varies ? 0 : format().bytes())) +
         1;
}

std::optional<RecordedHead> RecordingReader::read(u8* values) {
  std::optional<RecordedHead> head = first_ ? std::exchange(first_, {}) : read_head();
  if (!head) return std::nullopt;
  const std::span bytes(values, head->count * format().element.bytes);
  if (!read_bytes(values, bytes.size(), head->bytes(header_.version).size())) return std::nullopt;
  if (crc32c(std::as_bytes(bytes)) != head->values_check) {
    refuse_damage("the values of record " + number_text(head->sequence) + " fail their check");
  }
  ++records_;
  return head;
}

std::span<const u8> RecordingReader::next(std::span<u8> /*room*/) {
  if (format().varies || !dtype_of(format().element)) {
    file_.refuse("holds records of " + format().text() + "; give plain numbers, of one shape");
  }
  if (!piece_) piece_ = reserve_pages(format().bytes());
  return {piece_.get(), read(piece_.get()) ? format().bytes() : 0};
}

std::optional<RecordedHead> RecordingReader::read_head() {
  RecordedHead head;
  const std::span<u8> bytes = head.bytes(header_.version);
  if (ended_ || !read_bytes(bytes.data(), bytes.size(), 0)) return std::nullopt;
  if (head.check != head.compute_check(header_.version))
    refuse_damage("the next one's head fails its check");
  if (head.count == RecordedHead::end_count) {
    if (head.sequence != records_) refuse_damage("its end counts " + number_text(head.sequence));
    if (!file_.peek(1).empty()) refuse_damage("it goes on after its end");
    ended_ = true;
    return std::nullopt;
  }
  if (format().varies ? head.count > format().size() : head.count != format().size()) {
    refuse_damage("the next one has " + number_text(head.count) + " values");
  }
  if (head.sequence >> 63 != 0) refuse_damage("the next one's number is past 2^63");
  if (records_ == 0) {
    first_sequence_ = head.sequence;
  } else if (head.sequence < next_sequence_) {
    refuse_damage("number " + number_text(head.sequence) + " follows " +
                  number_text(next_sequence_ - 1));
  }
  // A rewiring's last results take the numbers of the records that follow them.
  if ((head.flags & RecordFlag::partial) == 0) next_sequence_ = head.sequence + 1;
  return head;
}

bool RecordingReader::read_bytes(void* to, u64 bytes, u64 read_before) {
  const u64 got = file_.read(static_cast<u8*>(to), bytes);
  if (got == bytes) return true;
  ended_ = true;
  if (file_.interrupted()) return false;
  note_ = "the recording was not closed, or is cut off: read " + counted(records_, "whole record");
  if (read_before + got != 0) note_ += ", and left out " + bytes_text(read_before + got);
  return false;
}

void RecordingReader::refuse_damage(const std::string& problem) const {
  file_.refuse("is damaged after " + counted(records_, "good record") + ": " + problem +
               "; copy it again");
}

FileContents read_recording(InputFile& file, const FileSettings& /*settings*/,
                            const ReadRequest& /*request*/) {
  const auto reader = std::make_shared<RecordingReader>(file);
  return single_part({.dtype = dtype_of(reader->format().element).value_or(Dtype::uint8),
                      .shape = reader->format().shape,
                      .is_one_record = true,
                      .count = std::nullopt,
                      .decoder = reader});
}

}  // namespace headrace::detail
