// Validates the parts of a FITS file that cfitsio trusts, before cfitsio reads them.
#pragma once

#include <string>

#include "formats/libraries/fits_library.hpp"
#include "formats/libraries/seekable_file.hpp"

namespace headrace::detail {

// Checks the length of the header at `offset`, if one starts there, and the sizes that it states.
// Throws `InputError`.
void check_fits_header(const InputFile& file, const SeekableFile& bytes, u64 offset);

// An HDU's offsets in the file, and the checksums that its header states, if any.
struct FitsSums {
  u64 header;
  u64 data;
  u64 end;
  std::string datasum;
  std::string checksum;
};

enum class FitsHeader : u8 { as_written, edited };

// Reads the whole HDU if it has a checksum, and throws `InputError` if the pixels may be damaged.
// Tools that edit a header often leave a stale CHECKSUM, so a correct DATASUM overrides it.
FitsHeader check_fits_sums(const InputFile& file, const SeekableFile& bytes, const FitsSums& sums);

// Checks the current HDU's compressed tiles from `first` to `last`, counted from 1: the lengths
// that cfitsio allocates and copies, and that each tile unpacks to exactly its pixels. Returns a
// cfitsio status.
int check_fits_tiles(fitsfile* fits, u64 file_bytes, u64 first, u64 last);

}  // namespace headrace::detail
