// Finds where a variable lies in a MATLAB file up to version 7, which matio does not tell.
#pragma once

#include <optional>

#include "formats/stored_samples.hpp"

namespace headrace::detail {

// A variable at the file's top level.
struct MatElement {
  Stretch content;
  bool is_compressed = false;
  bool big_endian = false;
  // If it is an array of real numbers that is not compressed: those, and the type they are stored
  // in.
  Stretch samples = {};
  std::optional<Dtype> stored = {};
};

MatElement mat_element_at(const InputFile& file, u64 at, bool is_version_4);

}  // namespace headrace::detail
