// What ImageJ writes into a TIFF's description: a line of KEY=VALUE for each fact.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

class ImageJFacts {
 public:
  // There are none in another writer's description.
  explicit ImageJFacts(std::string_view description = "")
      : text_(description.starts_with("ImageJ=") ? description : "") {}

  bool empty() const { return text_.empty(); }
  std::optional<std::string_view> find(const std::string& key) const;
  // 1 unless it is stated.
  u32 count(const std::string& key) const;

 private:
  std::string text_;
};

// The pixels with the values that ImageJ shows for them. Throws `InputError`.
StoredArray calibrated(const InputFile& file, const ImageJFacts& facts, StoredArray stored);

}  // namespace headrace::detail
