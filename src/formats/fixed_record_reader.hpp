// Reads the records of a file whose layout is known.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "formats/file_layout.hpp"
#include "formats/fortran_array.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {

// The type in which these samples are delivered: scaled ones and 64-bit integers are floats.
Dtype delivered_dtype(const StoredArray& array);

class FixedRecordReader {
 public:
  // Throws `InputError` if a record is past the limit or the file ends within the first, so that no
  // memory is allocated for a size that only the header claims.
  FixedRecordReader(std::shared_ptr<InputFile> file, FileLayout layout);

  InputFile& file() { return *file_; }

  // As delivered, in this machine's byte order.
  RecordType type() const { return {delivered_dtype(array_), record_}; }
  u64 record_bytes() const { return record_.samples() * size_of(type().dtype); }
  std::optional<u64> max_records() const;

  // False at the end, or when the file is interrupted. Throws `InputError` where the file is cut
  // off, once all whole records have been read.
  bool read(u8* record);

  // Of the last record.
  u64 tag() const { return array_.decoder && !array_.tag_of ? array_.decoder->tag() : tag_; }
  bool is_saturated() const { return is_saturated_; }

 private:
  u64 take(u8* to, u64 bytes);
  u64 take_reordered(u8* to, u64 bytes);
  void check_end();
  bool read_header();
  bool read_samples(u8* to, u64 samples);
  bool gather_samples(u8* to, u64 samples);
  bool gather_runs(u8* to, u64 bytes);
  bool read_scaled(u8* record);
  void widen_integers(u8* record) const;
  [[noreturn]] void refuse_cut_off(u64 bytes) const;

  std::shared_ptr<InputFile> file_;
  StoredArray array_;
  Extents record_;
  std::optional<u64> stated_records_;
  bool is_raw_;
  u64 sample_bytes_;
  u64 records_per_array_;
  u64 left_over_;  // samples after the last whole record

  u64 count_ = 0;
  u64 taken_ = 0;     // stored bytes of this record so far
  u64 gap_ = 0;       // bytes to pass over before the next that are taken
  u64 run_left_ = 0;  // bytes of this channel's turn
  u64 tag_ = 0;
  bool is_saturated_ = false;
  DecodedBytes decoded_{*file_, array_.decoder};
  std::optional<FortranArray> fortran_;
  u64 block_left_ = 0;  // its bytes
  std::vector<u8> passed_over_;
  std::vector<u8> header_;
  std::vector<u8> turns_;     // samples of all channels
  std::vector<u8> unscaled_;  // samples of this one
};

}  // namespace headrace::detail
