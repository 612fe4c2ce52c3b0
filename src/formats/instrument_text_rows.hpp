// Separates the rows of samples in an instrument's text export from its titles and settings.
#pragma once

#include <vector>

#include "formats/text_cells.hpp"

namespace headrace::detail {

// Tektronix puts a setting's name, value and unit before each of the first samples.
inline constexpr std::size_t setting_cells = 3;

// Where the numbers of a row start, and how many there are.
struct RowShape {
  std::size_t first = nowhere;
  std::size_t numbers = 0;
};

struct SampleRows {
  Cells cells_in(std::string_view line) const {
    return cells_of(line.substr(0, comment_in(line)), separator);
  }

  // Blank lines and comments are visited too, with no cells.
  template <class Visit>
  void for_each(Visit visit) const {
    TextLines lines = start;
    do {
      visit(cells_in(lines->text), lines->text, lines->number);
    } while (lines->number < last_line && lines.next());
  }

  TextLines start;  // at the first row
  u64 last_line = 0;
  char separator = ' ';
  RowShape row_shape = {};
  bool has_labels = false;  // such as the time of day, before the numbers
  bool labels_are_words = false;
  std::vector<TextLine> titles = {};
};

// Reads the whole file. The result points into memory that `file` owns.
SampleRows find_sample_rows(InputFile& file);

}  // namespace headrace::detail
