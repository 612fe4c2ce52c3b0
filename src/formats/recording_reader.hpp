// Reads a recording's records, and checks each before anything sees it.
#pragma once

#include <optional>

#include "base/memory.hpp"
#include "formats/file_formats.hpp"
#include "formats/recording.hpp"

namespace headrace::detail {

// Used as a `Decoder`, it gives the values without their heads, as a calibration frame needs them.
class RecordingReader final : public Decoder {
 public:
  // Reads up to the first record's values. This and both ways of reading throw `InputError`.
  explicit RecordingReader(InputFile& file);

  const Format& format() const { return header_.format; }
  i64 epoch_ns() const { return header_.epoch_ns; }
  u64 first_sequence() const { return first_sequence_; }
  std::optional<u64> max_records() const;

  // Empty at the end, or when the file is interrupted.
  std::optional<RecordedHead> read(u8* values);
  std::span<const u8> next(std::span<u8> room) override;

  // Once `read` has found the end: a line for the log if the end mark was missing, or else empty.
  const std::string& note() const { return note_; }

 private:
  std::optional<RecordedHead> read_head();
  bool read_bytes(void* to, u64 bytes, u64 read_before);
  [[noreturn]] void refuse_damage(const std::string& problem) const;

  InputFile& file_;
  RecordingHeader header_;
  u64 records_ = 0;
  u64 first_sequence_ = 0;
  u64 next_sequence_ = 0;  // the least that is in order
  std::string note_;
  bool ended_ = false;
  std::optional<RecordedHead> first_;  // until its values have been read
  Memory piece_;
};

// Its decoder is a `RecordingReader`.
FileContents read_recording(InputFile& file, const FileSettings& settings,
                            const ReadRequest& request);

}  // namespace headrace::detail
