// Lines, cells and numbers of text, for the readers of tables and of instruments' exports.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/input_file.hpp"

namespace headrace::detail {

using Cells = std::vector<std::string_view>;

inline constexpr std::size_t nowhere = std::string_view::npos;

// How pandas writes a missing sample in a single column, to tell it from a blank line.
inline constexpr std::string_view empty_cell = "\"\"";

// Cells take many times the memory of their text.
inline constexpr u64 max_row_bytes = u64{16} << 20;

// Without a byte-order mark.
inline std::string_view without_mark(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

// The rest of the file, without its byte-order mark. The text is valid as long as `file` is.
std::string_view read_whole_text(InputFile& file);

// For a loop over a whole file, which a stop must end.
inline void check_not_stopped(const InputFile& file) {
  if (file.interrupted()) file.refuse("was stopped");
}

// Refuses text with a zero byte.
void check_utf8(const InputFile& file, std::string_view text);

struct TextLine {
  std::string_view text;
  u64 number = 0;  // from 1
};

// Where a line starts in its file.
struct LinePlace {
  u64 position = 0;
  u64 number = 1;
};

// A cursor over lines, which starts before the first. A copy continues from the same place.
class TextLines {
 public:
  explicit TextLines(std::string_view text) : rest_(text) {}
  // Holds one block of a file that can seek, so a line is valid only until the next. Refuses one
  // past `max_row_bytes`.
  TextLines(const InputFile& file, LinePlace first)
      : file_(&file), end_(first.position), line_{{}, first.number - 1} {}

  bool next();
  const TextLine* operator->() const { return &line_; }
  LinePlace place() const {
    return {end_ - u64(rest_.data() + rest_.size() - line_.text.data()), line_.number};
  }

 private:
  bool refill();

  const InputFile* file_ = nullptr;
  std::shared_ptr<const std::string> block_;
  u64 end_ = 0;  // of `rest_`, in the file
  std::string_view rest_;
  TextLine line_;
};

[[noreturn]] void refuse_line(const InputFile& file, u64 line, const std::string& problem);
[[noreturn]] void refuse_ragged(const InputFile& file, u64 line, u64 wanted, u64 found);

// Limits the number of titles, since they are held.
void check_titles(const InputFile& file, u64 count, u64 line);

// Where the line's comment starts, or `nowhere`.
std::size_t comment_in(std::string_view line);

// Whether there is nothing but separators.
bool is_blank(std::string_view content);

// Guesses the line's separator. A space stands for any run of spaces and tabs.
char separator_in(std::string_view line);

// The line's cells, without their quotes, and without empty ones at the end.
Cells cells_of(std::string_view line, char separator);

inline std::string_view cell_at(const Cells& cells, std::size_t column) {
  return column < cells.size() ? cells[column] : "";
}

// Parses a number with a decimal point or a decimal comma.
std::optional<double> number_in(std::string_view cell);

// Whether this row is the first of numbers. A damaged one still counts, so that it is refused and
// not skipped. A row that starts with an empty cell is the header above a column of row numbers.
bool starts_numbers(const Cells& cells);

// Whether a cell that is no number stands for one, as "about 0.5", "~5" and "OVER" do.
bool is_odd_number(std::string_view cell);
[[noreturn]] void refuse_doubtful_title(const InputFile& file, const TextLine& title);

// Whether `name` is one of `names`, which have "|" between them.
bool is_among(std::string_view name, std::string_view names);

// Whether the cells are 0, 1, 2 and so on, which is how pandas heads columns without names.
bool counts_from_zero(const Cells& cells);
[[noreturn]] void refuse_numbered_header(const InputFile& file, u64 line);

// A header cell's name, in lower case and without a unit such as "(px)".
std::string column_name(std::string_view cell);

// One column with decimal commas looks like two of whole numbers.
bool may_be_one_number(std::string_view content);
[[noreturn]] void refuse_ambiguous_comma(const InputFile& file, u64 line);

// Parses a file's numbers, and notes what they show of its decimal mark.
class NumberParser {
 public:
  explicit NumberParser(const InputFile& file) : file_(file) {}

  // Refuses a cell that is missing or no number.
  double parse(const Cells& cells, std::size_t column, u64 line);
  // Also refuses the marks of a sample that is over range or missing.
  double parse_sample(const Cells& cells, std::size_t column, u64 line);

  // Refuses the numbers so far if their commas may group thousands.
  void check_commas(char separator) const;

 private:
  const InputFile& file_;
  bool has_point_ = false;
  std::string comma_;  // the first number with one
  u64 comma_line_ = 0;
  bool comma_is_decimal_ = false;
};

}  // namespace headrace::detail
