// Tables of numbers in text, as programs, spreadsheets and people save them.
#pragma once

#include "formats/file_contents.hpp"
#include "formats/file_settings.hpp"

namespace headrace::detail {

// Reads the whole file, which then continues with the numbers as float64. With `columns`, as in
// `Parameter`, a header row picks and orders them. A list is one row or one column.
StoredArray read_text_table(InputFile& file, const ReadRequest& request, FirstRow first_row);

}  // namespace headrace::detail
