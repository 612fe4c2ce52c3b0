// The functions of cfitsio that are used. Each call needs a `LibraryLock`.
#pragma once

#include <fitsio.h>

#include "formats/libraries/shared_library.hpp"

namespace headrace::detail {

inline constinit SharedLibrary libcfitsio(HEADRACE_LIBCFITSIO);
HEADRACE_IMPORT(libcfitsio, fits_close_file, fits_get_errstatus, fits_get_hdu_type,
                fits_get_hduaddrll, fits_get_img_dim, fits_get_img_size, fits_get_img_type,
                fits_get_keyname, fits_is_compressed_image, fits_movabs_hdu, fits_open_diskfile,
                fits_parse_value, fits_read_col, fits_read_descriptll, fits_read_key, fits_read_pix,
                fits_read_subset);

}  // namespace headrace::detail
