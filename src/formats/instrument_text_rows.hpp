// Separates the rows of samples in an instrument's text export from its titles and settings.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <utility>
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

struct ExportTitle {
  std::string text;
  u64 number;
};

struct SampleRows {
  Cells cells_in(std::string_view line) const {
    return cells_of(line.substr(0, comment_in(line)), separator);
  }

  // As before each segment. In a single column, nothing else would show where that starts.
  bool repeats_header(std::string_view line) const {
    const auto last = std::span(titles).last(std::min<std::size_t>(titles.size(), 4));
    return row_shape.numbers > 1 && std::ranges::count(last, line, &ExportTitle::text) != 0;
  }

  TextLines start;  // at the first row
  u64 last_line = 0;
  char separator = ' ';
  RowShape row_shape = {};
  bool has_labels = false;  // such as the time of day, before the numbers
  bool labels_are_words = false;
  std::vector<ExportTitle> titles = {};
  bool ends_titles_with_comment = false;
};

// Steps through the rows. Blank lines, comments and repeated headers are among them, with no cells.
class RowCursor {
 public:
  explicit RowCursor(const SampleRows& rows) : rows_(rows), lines_(rows.start) {}

  bool next() {
    if (std::exchange(has_started_, true) && (lines_->number >= rows_.last_line || !lines_.next()))
      return false;
    cells_ = rows_.repeats_header(lines_->text) ? Cells() : rows_.cells_in(lines_->text);
    return true;
  }

  const Cells& cells() const { return cells_; }
  const TextLines& line() const { return lines_; }

 private:
  const SampleRows& rows_;
  TextLines lines_;
  bool has_started_ = false;
  Cells cells_;
};

// Reads the file through, from its position on. A pipe is first copied to a temporary file.
SampleRows find_sample_rows(InputFile& file);

}  // namespace headrace::detail
