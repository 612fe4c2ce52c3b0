// The image readers that need a third-party library. They are defined in src/formats/images. These
// weak symbols are null in a program that does not link headrace::images, or whose build lacks the
// library.
#pragma once

#include <string>

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

// `hdu` is NAME, NAME,VERSION or a number from 0. Without it the only image is read, or with
// `may_take_first` the first of several, which the result's note then says.
[[gnu::weak]] StoredArray open_fits(InputFile& file, const std::string& hdu, bool may_take_first);

[[gnu::weak]] StoredArray open_tiff(InputFile& file);

}  // namespace headrace::detail
