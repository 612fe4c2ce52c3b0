// A picture's type and size, and the checks that the readers of image formats share.
#pragma once

#include <string>
#include <utility>

#include "base/input_file.hpp"
#include "base/text.hpp"
#include "formats/file_contents.hpp"

namespace headrace::detail {

struct Picture {
  Dtype dtype = Dtype::uint8;
  u64 rows = 0;
  u64 columns = 0;

  bool operator==(const Picture&) const = default;
  Extents shape() const { return {{rows, columns}}; }
  u64 row_bytes() const { return columns * size_of(dtype); }
  u64 bytes() const { return rows * row_bytes(); }
  std::string text() const { return shape().text() + " " + std::string(name_of(dtype)); }
};

[[noreturn]] inline void refuse_colours(const InputFile& file) {
  file.refuse("is a picture with colours or channels; save one colour, or convert it to grey");
}

// Call this before allocating memory for the size that a header claims.
inline void check_size(const InputFile& file, const Picture& picture) {
  const u64 samples = picture.shape().samples();
  if (samples != 0 && samples <= max_samples) return;
  file.refuse("claims " + picture.text() + " pixels, but a frame has 1 to " +
              number_text(max_samples) + "; crop it, or save it again");
}

inline void check_alike(const InputFile& file, const Picture& first, const Picture& later,
                        u64 frame) {
  if (later == first) return;
  file.refuse("starts with " + first.text() + " pixels, but frame " + number_text(frame) + " has " +
              later.text() + "; save frames of one size and type");
}

inline StoredArray pictures(const Picture& picture, std::optional<u64> count,
                            std::shared_ptr<Decoder> decoder) {
  return {.dtype = picture.dtype,
          .shape = picture.shape(),
          .is_one_record = true,
          .count = count,
          .decoder = std::move(decoder)};
}

}  // namespace headrace::detail
