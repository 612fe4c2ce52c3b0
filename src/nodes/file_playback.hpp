// Reads the records that a `file` node delivers, once or in repeated passes over its file.
#pragma once

#include <memory>
#include <optional>

#include "formats/fixed_record_reader.hpp"
#include "formats/recording_reader.hpp"
#include "nodes/file_source.hpp"

namespace headrace::detail {

// Whatever reads the file throws `InputError` if it is bad.
class FilePlayback {
 public:
  // `startup` may end the wait for a pipe's header, with an `Error`.
  FilePlayback(const std::string& node, FileSource settings, const Startup& startup = {});

  const Format& format() const { return format_; }
  bool has_timestamps() const { return recording_ != nullptr; }
  u64 first_sequence() const { return first_sequence_; }
  std::optional<u64> max_records() const;
  // For the run's log: before the first record, and after the last.
  const std::string& opening_note() const { return layout_.array.note; }
  const std::string& closing_note() const { return closing_note_; }

  // Called once the run has started.
  void begin(const std::atomic<bool>& stopping);
  // Timestamps count from the first record's, and never fall. Empty at the end, or at a stop.
  std::optional<RecordedHead> read(u8* values);

 private:
  Format open_reader();
  std::optional<RecordedHead> read_any(u8* values);
  std::optional<RecordedHead> read_in_pass(u8* values);
  bool start_next_pass();

  FileSource settings_;
  std::shared_ptr<InputFile> file_;
  bool is_live_;
  FileLayout layout_;
  std::optional<FixedRecordReader> records_;  // unless it is a recording
  RecordingReader* recording_ = nullptr;
  Format format_;
  u64 first_sequence_ = 0;
  std::string closing_note_;

  std::optional<i64> origin_ns_;  // the time of the first record that is not skipped
  u64 passes_ = 0;
  u64 count_ = 0;       // in this pass
  RecordedHead first_;  // of this pass, as stored
  RecordedHead start_;  // the same, as delivered
  RecordedHead last_;   // as delivered
};

}  // namespace headrace::detail
