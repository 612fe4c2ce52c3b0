// What a format's reader reports about a file: its types and shapes, and a decoder if it needs one.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/record_type.hpp"

namespace headrace::detail {

// Decodes a file that does not store its samples as a plain array, a piece at a time. Pieces need
// not end where records do.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Valid until the next call. Empty at the end, or when the file is interrupted. Throws
  // `InputError`.
  virtual std::span<const u8> next() = 0;
};

// How records lie in a file, from the reading position on.
struct FileLayout {
  Dtype dtype = Dtype::uint8;
  bool big_endian = false;
  Extents record;
  u64 record_header = 0;              // bytes to skip before each record
  std::optional<u64> stated_records;  // how many records the file says it has
  Extents fortran_array;              // the whole array's extents, if its first index runs fastest
  std::shared_ptr<Decoder> decoder = {};
  std::string note = {};  // which part of the file is read, where there was a choice
  u32 full_scale = 0;     // as in `StoredArray`
};

// A whole array, as the header of a self-describing format gives it.
struct StoredArray {
  Dtype dtype = Dtype::uint8;
  bool big_endian = false;
  Extents shape;
  bool fortran_order = false;
  // The array is a single record, as a picture is, and is not divided along an axis.
  bool is_one_record = false;
  std::optional<u64> count = 1;  // how many such arrays the file holds, if that is known
  std::shared_ptr<Decoder> decoder = {};
  std::string note = {};
  u32 full_scale = 0;  // the value from which a sample is saturated, if the file tells it
};

}  // namespace headrace::detail
