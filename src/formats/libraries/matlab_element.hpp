// Finds where a variable lies in a MATLAB file up to version 7, which matio does not tell.
#pragma once

#include <optional>

#include "formats/libraries/zlib_checksum.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {

// A variable at the file's top level.
struct MatElement {
  Stretch content;
  bool is_compressed = false;
  bool big_endian = false;
  // If it is an array of real numbers: those, and the type they are stored in. If it is compressed,
  // their place is within the unpacked content.
  Stretch samples = {};
  std::optional<Dtype> stored = {};
};

MatElement mat_element_at(const InputFile& file, u64 at, bool is_version_4);

// Unpacks a compressed element. The file outlives the result.
Inflater unpacked(const InputFile& file, const MatElement& element);

}  // namespace headrace::detail
