// Works out the shape of a row of samples from the file's last rows, since titles may hold numbers
// too. The samples start at the first row of that shape, and from there on no row is skipped.
#include "formats/instrument_text_rows.hpp"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

bool is_number(std::string_view cell) { return number_in(cell).has_value(); }

bool is_word(std::string_view cell) { return !cell.empty() && !starts_numbers({cell}); }

bool starts_with_setting(const Cells& cells) {
  return is_word(cell_at(cells, 0)) && !is_number(cell_at(cells, setting_cells - 1)) &&
         is_number(cell_at(cells, setting_cells));
}

RowShape row_shape_of(const Cells& cells) {
  RowShape row_shape;
  for (std::size_t i = starts_with_setting(cells) ? setting_cells : 0; i < cells.size(); ++i) {
    if (is_number(cells[i]) && row_shape.numbers++ == 0) row_shape.first = i;
  }
  return row_shape;
}

// The lines come in reverse order.
std::deque<LinePlace> last_lines_with_digits(const InputFile& file, TextLines lines) {
  constexpr std::size_t most_kept = 256;
  std::deque<LinePlace> tail;
  while (lines.next()) {
    check_not_stopped(file);
    check_utf8(file, lines->text);
    if (std::ranges::none_of(lines->text, [](char c) { return c >= '0' && c <= '9'; })) continue;
    tail.push_front(lines.place());
    if (tail.size() > most_kept) tail.pop_back();
  }
  return tail;
}

// Several rows vote on the separator, since the very last may be damaged or a footer.
void infer_row_shape(const InputFile& file, SampleRows& table) {
  constexpr std::size_t voters = 3;
  std::string separators;
  std::vector<TextLines> rows;
  for (const LinePlace& place : last_lines_with_digits(file, table.start)) {
    TextLines line(file, place);
    line.next();
    const std::string_view content = line->text.substr(0, comment_in(line->text));
    char separator = separator_in(content);
    const Cells cells = cells_of(content, separator);
    // A time whose samples are all empty.
    if (separator == ' ' && cells.size() == 1 &&
        (content.ends_with(';') || content.ends_with('\t'))) {
      separator = content.back();
    }
    // Prose has numbers too, but not at its start.
    if (row_shape_of(cells).numbers == 0 || (separator == ' ' && is_word(cells[0]))) continue;
    separators += separator;
    rows.push_back(line);
    if (rows.size() == voters) break;
  }
  if (rows.empty()) {
    file.refuse("has no row of numbers; give a table of them, or for raw samples set `dtype`");
  }
  table.separator = separators[rows.size() == voters && separators[1] == separators[2] ? 1 : 0];
  table.last_line = rows[0]->number;
  for (const TextLines& line : rows) {
    const Cells cells = table.cells_in(line->text);
    const RowShape row_shape = row_shape_of(cells);
    if (row_shape.first >= table.row_shape.first) continue;
    table.row_shape = row_shape;
    table.has_labels = row_shape.first > 0 && !cells[0].empty() && !starts_with_setting(cells);
    table.labels_are_words = table.has_labels && is_word(cells[0]);
  }
}

// Whether this could be a row of samples, perhaps with some of them missing.
bool may_be_samples(const SampleRows& table, const Cells& cells) {
  const RowShape row_shape = row_shape_of(cells);
  if (cells.empty() || is_word(cell_at(cells, table.row_shape.first))) return false;
  if (is_word(cells[0]) && !table.labels_are_words && row_shape.first != setting_cells)
    return false;
  if (cells.size() > 1 && cells[0].empty() && counts_from_zero({cells.begin() + 1, cells.end()})) {
    return row_shape.first == table.row_shape.first;
  }
  return row_shape.numbers != 0 ||
         (table.row_shape.numbers == 1 && cells.size() == 1 && table.separator == ' ');
}

// Rows with gaps just above the first complete row count as samples, so that they are refused and
// not skipped as titles.
void find_start(const InputFile& file, SampleRows& table) {
  bool is_gapped = false;
  TextLines lines = table.start;
  while (lines.next() && lines->number < table.last_line) {
    const Cells cells = table.cells_in(lines->text);
    if (may_be_samples(table, cells) || lines->text == empty_cell) {
      if (!std::exchange(is_gapped, true)) table.start = lines;
      const RowShape row_shape = row_shape_of(cells);
      if (row_shape.first == table.row_shape.first && row_shape.numbers >= table.row_shape.numbers)
        break;
    } else if (!is_blank(lines->text)) {
      if (!cells.empty()) is_gapped = false;
      // NumPy writes its header as a comment.
      const std::string_view title = trimmed(lines->text);
      table.titles.push_back(
          {std::string(comment_in(title) == 0 ? title.substr(1) : lines->text), lines->number});
      table.ends_titles_with_comment = comment_in(title) == 0;
      check_titles(file, table.titles.size(), lines->number);
    }
  }
  if (!is_gapped) table.start = lines;
}

}  // namespace

SampleRows find_sample_rows(InputFile& file) {
  if (file.peek(1).empty()) file.refuse("is empty; give a table of numbers");
  if (!file.remaining()) file.make_seekable();
  SampleRows table{TextLines(file, {file.position()})};
  infer_row_shape(file, table);
  find_start(file, table);
  return table;
}

}  // namespace headrace::detail
