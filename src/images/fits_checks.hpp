// What cfitsio takes on trust, checked before it reads it.
#pragma once

#include <fitsio.h>

#include "images/seekable_file.hpp"

namespace headrace::detail {

// Of the header that may start at `offset`: its length, and the sizes that it states.
// Throws `InputError`.
void check_fits_header(const InputFile& file, const SeekableFile& bytes, u64 offset);

// Of the current HDU's compressed tiles, counted from 1: the lengths that cfitsio allocates and
// copies, and that each gzip stream ends, since cfitsio grows its buffer until one does. Returns
// cfitsio's status.
int check_fits_tiles(fitsfile* fits, u64 file_bytes, u64 first, u64 last);

}  // namespace headrace::detail
