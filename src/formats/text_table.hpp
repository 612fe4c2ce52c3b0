// Tables of numbers in text, as programs, spreadsheets and people save them.
#pragma once

#include <string_view>

#include "base/input_file.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

// Reads the whole file, which then continues with the numbers as float64. With `columns`, as in
// `Parameter`, a header row picks and orders them. A list is one row or one column.
StoredArray read_text_table(InputFile& file, std::string_view columns, bool is_list);

}  // namespace headrace::detail
