// Finds the numbers of an array in a MATLAB file up to version 7, which matio does not tell.
#pragma once

#include <optional>
#include <vector>

#include "formats/libraries/zlib_checksum.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {

// A variable at the file's top level.
struct MatElement {
  Stretch content;
  bool is_compressed = false;
  bool big_endian = false;
  // Version 4 has only plain arrays. Their content is the real parts, and then any imaginary ones.
  std::optional<Dtype> version_4_type = {};
};

MatElement mat_element_at(const InputFile& file, u64 at, bool is_version_4);

// An array within a variable.
struct MatArray {
  MatElement element;
  std::vector<u64> path;  // its place in each struct or cell around it, the outermost first
  u64 samples;
};

// Reads forward through a variable, and unpacks it on the way. The file outlives it.
class MatStream {
 public:
  MatStream(const InputFile& file, const MatElement& element);

  // Call it once. Goes to the array's first real or imaginary part, and returns the type in which
  // those are stored. Empty if the variable is damaged, or the file is interrupted.
  std::optional<Dtype> find(const MatArray& array, bool imaginary);

  // In the file, unless the variable is compressed.
  u64 position() const { return position_; }
  // Returns how many bytes it has read.
  u64 read(std::span<u8> to);
  // Whether a compressed variable passes its checksum.
  bool finish() { return !inflater_ || inflater_->finish(); }

 private:
  struct Tag {
    u32 type;
    u64 bytes;
    u64 end;  // after the padding
  };

  u32 read_word();
  Tag read_tag();
  void skip_elements(u64 count);
  void skip_to(u64 position);

  const InputFile& file_;
  MatElement element_;
  std::optional<Inflater> inflater_;
  u64 position_ = 0;
  bool has_failed_ = false;
};

}  // namespace headrace::detail
