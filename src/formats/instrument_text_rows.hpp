// Separates the rows of samples in an instrument's text export from its titles and settings.
#pragma once

#include <algorithm>
#include <span>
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

  // As before each segment. In a single column, nothing else would show where that starts.
  bool repeats_header(std::string_view line) const {
    const auto last = std::span(titles).last(std::min<std::size_t>(titles.size(), 4));
    return row_shape.numbers > 1 && std::ranges::count(last, line, &TextLine::text) != 0;
  }

  // Blank lines, comments and repeated headers are visited too, with no cells.
  template <class Visit>
  void for_each(Visit visit) const {
    TextLines lines = start;
    do {
      visit(repeats_header(lines->text) ? Cells() : cells_in(lines->text), lines->text,
            lines->number);
    } while (lines->number < last_line && lines.next());
  }

  TextLines start;  // at the first row
  u64 last_line = 0;
  char separator = ' ';
  RowShape row_shape = {};
  bool has_labels = false;  // such as the time of day, before the numbers
  bool labels_are_words = false;
  std::vector<TextLine> titles = {};
  bool ends_titles_with_comment = false;
};

// Reads the whole file. The result points into memory that `file` owns.
SampleRows find_sample_rows(InputFile& file);

}  // namespace headrace::detail
