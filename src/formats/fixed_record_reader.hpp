// Reads the records of a file whose layout is known.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"
#include "formats/fortran_array.hpp"

namespace headrace::detail {

class FixedRecordReader {
 public:
  // Throws `InputError` if a record is past the limit or the file ends within the first, so that no
  // memory is allocated for a size that only the header claims.
  FixedRecordReader(std::shared_ptr<InputFile> file, FileLayout layout);

  InputFile& file() { return *file_; }

  // As delivered: in this machine's byte order, and with 64-bit integers as float64.
  RecordType type() const;
  u64 record_bytes() const { return layout_.record.samples() * size_of(layout_.dtype); }
  std::optional<u64> max_records() const;

  // False at the end, or when the file is interrupted. Throws `InputError` where the file is cut
  // off, once all whole records have been read.
  bool read(u8* record);

 private:
  bool read_in_order(u8* record);
  u64 decode(u8* record);
  bool read_fortran_order(u8* record);
  void convert(u8* record) const;
  [[noreturn]] void refuse_cut_off(u64 bytes) const;

  std::shared_ptr<InputFile> file_;
  FileLayout layout_;
  u64 count_ = 0;
  std::span<const u8> piece_;  // the unread part of the decoder's last piece
  std::optional<FortranArray> fortran_;
};

}  // namespace headrace::detail
