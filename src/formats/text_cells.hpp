// Lines, cells and numbers of text, for the readers of tables and of instruments' exports.
#pragma once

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

// Without its byte-order mark, and valid as long as the file is.
std::string_view read_whole_text(InputFile& file);

struct TextLine {
  std::string_view text;
  u64 number = 0;  // from 1
};

// Starts before the first line. A copy goes on from the same place.
class TextLines {
 public:
  explicit TextLines(std::string_view text) : rest_(text) {}

  bool next();
  const TextLine* operator->() const { return &line_; }

 private:
  std::string_view rest_;
  TextLine line_;
};

[[noreturn]] void refuse_line(const InputFile& file, u64 line, const std::string& problem);
[[noreturn]] void refuse_ragged(const InputFile& file, u64 line, u64 wanted, u64 found);

// Cells and titles take many times the memory of their text.
void check_line(const InputFile& file, const TextLine& line, u64 most_bytes);
void check_titles(const InputFile& file, u64 count, u64 line);

// Where the line's comment starts, or `nowhere`.
std::size_t comment_in(std::string_view line);

// Whether there is nothing but separators.
bool is_blank(std::string_view content);

// A blank stands for any run of spaces and tabs.
char separator_in(std::string_view line);

// Without their quotes, and without empty ones at the end.
Cells cells_of(std::string_view line, char separator);

inline std::string_view cell_at(const Cells& cells, std::size_t column) {
  return column < cells.size() ? cells[column] : "";
}

// With a decimal point or comma.
std::optional<double> number_in(std::string_view cell);

// A damaged first row still counts as one of numbers, so that it is refused and not skipped. One
// that starts with an empty cell is the header above a column of row numbers.
bool starts_numbers(const Cells& cells);

// As the header does that pandas gives to columns without names.
bool counts_from_zero(const Cells& cells);

// In lower case, and without a unit such as "(px)".
std::string column_name(std::string_view cell);

// One column with decimal commas looks like two of whole numbers.
bool may_be_one_number(std::string_view content);
[[noreturn]] void refuse_pair(const InputFile& file, u64 line);

// Collects a file's numbers, and what they show of its decimal mark.
class NumberList {
 public:
  explicit NumberList(InputFile& file) : file_(file) {}

  // Refuses a cell that is missing or no number.
  double parse(const Cells& cells, std::size_t column, u64 line);
  void add(double number);
  u64 size() const { return bytes_.size() / sizeof(double); }

  // The file then continues with the numbers, as float64.
  void finish(char separator);

 private:
  InputFile& file_;
  std::vector<u8> bytes_;
  bool has_point_ = false;
  TextLine comma_;  // the first number with one
  bool comma_is_decimal_ = false;
};

}  // namespace headrace::detail
