#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/record_type.hpp"

namespace headrace::detail {

// Gives the samples of a file that does not hold them plainly, a piece at a time. Pieces need not
// end where records do.
class Decoder {
 public:
  virtual ~Decoder() = default;

  // Valid until the next call. Empty at the end, or when the file is interrupted. Throws
  // `InputError`.
  virtual std::span<const u8> next() = 0;
};

// How records lie in a file, from the reading position on.
struct Layout {
  Dtype dtype = Dtype::uint8;
  bool big_endian = false;
  Extents record;
  u64 record_header = 0;        // bytes to skip before each record
  std::optional<u64> promised;  // how many records the file says it has
  Extents fortran_array;        // the whole array's extents, if its first index runs fastest
  std::shared_ptr<Decoder> decoder = {};
  std::string note = {};  // which part of the file is read, where there was a choice
};

// A whole array, as a format that knows its layout describes it.
struct StoredArray {
  Dtype dtype = Dtype::uint8;
  bool big_endian = false;
  Extents shape;
  bool fortran_order = false;
  // A picture is one record, and its file may hold more of them, or an unknown number.
  bool is_picture = false;
  std::optional<u64> count = 1;
  std::shared_ptr<Decoder> decoder = {};
  std::string note = {};
};

}  // namespace headrace::detail
