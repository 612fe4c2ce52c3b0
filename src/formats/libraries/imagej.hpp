// The metadata that ImageJ writes into a TIFF's description, as lines of KEY=VALUE.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/input_file.hpp"
#include "formats/file_contents.hpp"

namespace headrace::detail {

class ImageJMetadata {
 public:
  // Empty if another program wrote the description.
  explicit ImageJMetadata(std::string_view description = "")
      : text_(description.starts_with("ImageJ=") ? description : "") {}

  bool empty() const { return text_.empty(); }
  std::optional<std::string_view> find(const std::string& key) const;
  // The number under `key`, or 1 if there is none.
  u32 count(const std::string& key) const;

 private:
  std::string text_;
};

// Wraps `stored` so that its pixels have the values that ImageJ shows. Throws `InputError`.
StoredArray calibrated(const InputFile& file, const ImageJMetadata& metadata, StoredArray stored);

}  // namespace headrace::detail
