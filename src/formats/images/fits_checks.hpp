// What cfitsio takes on trust, checked before it reads it.
#pragma once

#include <fitsio.h>

#include <string>

#include "formats/images/seekable_file.hpp"

namespace headrace::detail {

// Of the header that may start at `offset`: its length, and the sizes that it states.
// Throws `InputError`.
void check_fits_header(const InputFile& file, const SeekableFile& bytes, u64 offset);

// Where an HDU lies, and what its header says that it adds up to, if anything.
struct FitsSums {
  u64 header;
  u64 data;
  u64 end;
  std::string datasum;
  std::string checksum;
};

enum class FitsHeader : u8 { as_written, edited };

// Reads the whole HDU if it has a sum, and throws `InputError` if the pixels may be damaged. Tools
// that edit a header often leave its CHECKSUM behind, so a DATASUM that holds outweighs it.
FitsHeader check_fits_sums(const InputFile& file, const SeekableFile& bytes, const FitsSums& sums);

// Of the current HDU's compressed tiles, counted from 1: the lengths that cfitsio allocates and
// copies, and that each tile unpacks to its own pixels. Returns cfitsio's status.
int check_fits_tiles(fitsfile* fits, u64 file_bytes, u64 first, u64 last);

}  // namespace headrace::detail
