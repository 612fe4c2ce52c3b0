// Chooses the image of a FITS file that the `hdu` setting names.
#pragma once

#include <string>
#include <vector>

#include "base/input_file.hpp"

namespace headrace::detail {

struct FitsImage {
  int hdu;  // from 0, where cfitsio counts from 1
  std::string name;
  double version;  // EXTVER

  std::string label() const;
};

// `wanted` is NUMBER, NAME or NAME,VERSION, or empty for any image. Throws `InputError` unless just
// one fits.
FitsImage choose_image(const InputFile& file, const std::vector<FitsImage>& images,
                       const std::string& wanted);

}  // namespace headrace::detail
