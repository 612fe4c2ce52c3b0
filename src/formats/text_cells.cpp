// Splits text into lines and cells, and guesses its separator and decimal mark.
#include "formats/text_cells.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_text_bytes = u64{1} << 30;
constexpr u64 max_titles = u64{1} << 16;

// Such as #N/A or #DIV/0!, which is a cell and not a comment.
bool is_spreadsheet_error(std::string_view text) {
  const std::size_t end = text.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ/0", 1);
  return text.starts_with("#N/A") ||
         (end > 1 && end != nowhere && (text[end] == '!' || text[end] == '?'));
}

// `wanted` has one character or two.
std::size_t find_unquoted(std::string_view text, std::string_view wanted) {
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    quoted ^= text[i] == '"';
    if (!quoted && (text[i] == wanted.front() || text[i] == wanted.back())) return i;
  }
  return nowhere;
}

// Searches 1 KiB at a time. A file may have only one of the two line endings, and a search for the
// other would scan all of it.
std::size_t line_end_in(std::string_view text) {
  constexpr std::size_t step = 1024;
  for (std::size_t at = 0; at < text.size(); at += step) {
    const std::string_view stretch = text.substr(at, step);
    const std::size_t feed = stretch.find('\n');
    const std::size_t end = std::min(feed, stretch.substr(0, feed).find('\r'));
    if (end != nowhere) return at + end;
  }
  return nowhere;
}

// Also with the signs, spaces and wide digits that word processors and spreadsheets put in.
bool starts_like_a_number(std::string_view cell) {
  constexpr std::array<std::string_view, 11> marks{"+", "-",      ".",      "(",      "'",     "<",
                                                   ">", "\u2212", "\u2013", "\u00a0", "\ufeff"};
  const auto leads = [&](std::string_view mark) { return cell.starts_with(mark); };
  while (std::ranges::any_of(marks, leads)) {
    cell.remove_prefix(std::ranges::find_if(marks, leads)->size());
  }
  const std::string_view wide = cell.substr(0, 3);
  return (!cell.empty() && std::isdigit(u8(cell[0])) != 0) ||
         (wide >= "\uff10" && wide <= "\uff19");
}

// Such as 1,234, where the comma may group thousands.
bool may_be_grouped(std::string_view cell) {
  cell.remove_prefix(cell.find_first_not_of("+-"));
  const std::size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell.size() == comma + 4 && cell[0] != '0';
}

}  // namespace

std::string_view read_whole_text(InputFile& file) {
  if (file.peek(1).empty()) file.refuse("is empty; give a table of numbers");
  if (file.remaining() > max_text_bytes) {
    file.refuse("has " + number_text(*file.remaining()) +
                " bytes, past the limit of 1 GiB for a table; save it with numpy.save");
  }
  const std::span<const u8> bytes = file.rest(max_text_bytes + 1);
  if (bytes.size() > max_text_bytes) {
    file.refuse("is past the limit of 1 GiB for a table; save it with numpy.save");
  }
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  check_utf8(file, text);
  return without_mark(text);
}

void check_utf8(const InputFile& file, std::string_view text) {
  if (text.find('\0') == nowhere) return;
  file.refuse("is not UTF-8 text; save it as UTF-8, or for raw samples set `dtype`");
}

// Takes the next whole lines, or else all of a line that is past the limit.
bool TextLines::refill() {
  const auto block = std::make_shared<std::string>();
  u64 whole = 0;
  for (u64 wanted = u64{64} * 1024; whole == 0 && block->size() <= max_row_bytes; wanted *= 2) {
    block->resize(wanted);
    block->resize(file_->read_at(end_, reinterpret_cast<u8*>(block->data()), wanted));
    if (block->size() < wanted) break;
    // A carriage return at the very end may be half of a line's ending.
    whole = block->find_last_of("\r\n", block->find_last_not_of('\r')) + 1;
  }
  if (block->empty()) return false;
  block_ = block;
  rest_ = std::string_view(*block).substr(0, whole != 0 ? whole : nowhere);
  end_ += rest_.size();
  if (line_.number == 0) rest_ = without_mark(rest_);
  return true;
}

bool TextLines::next() {
  if (rest_.empty() && (file_ == nullptr || !refill())) return false;
  line_ = {rest_.substr(0, line_end_in(rest_)), line_.number + 1};
  if (file_ != nullptr && line_.text.size() > max_row_bytes) {
    check_utf8(*file_, line_.text);
    refuse_line(*file_, line_.number,
                "is past the limit of " + bytes_text(max_row_bytes) +
                    "; write more rows, and shorter ones");
  }
  rest_.remove_prefix(line_.text.size());
  // Python's csv module doubles the CR on Windows.
  const std::size_t ending = rest_.starts_with("\r\r\n") ? 3 : rest_.starts_with("\r\n") ? 2 : 1;
  rest_.remove_prefix(std::min(ending, rest_.size()));
  return true;
}

void refuse_line(const InputFile& file, u64 line, const std::string& problem) {
  file.refuse("line " + number_text(line) + ": " + problem);
}

void refuse_ragged(const InputFile& file, u64 line, u64 wanted, u64 found) {
  refuse_line(file, line,
              "the table has " + number_text(wanted) + " columns, but this row has " +
                  number_text(found) + "; make all rows alike");
}

void check_titles(const InputFile& file, u64 count, u64 line) {
  if (count <= max_titles) return;
  refuse_line(file, line,
              "is past the limit of " + number_text(max_titles) +
                  " titles and comments above the numbers; remove some");
}

bool is_blank(std::string_view content) { return content.find_first_not_of(" \t,;|\"") == nowhere; }

std::size_t comment_in(std::string_view line) {
  if (trimmed(line).starts_with('%')) return line.find('%');
  const std::size_t at = find_unquoted(line, "#");
  return at != nowhere && is_spreadsheet_error(line.substr(at)) ? nowhere : at;
}

char separator_in(std::string_view line) {
  if (find_unquoted(line, ";") < line.find_last_not_of("; \t")) return ';';
  if (find_unquoted(line, "|") != nowhere) return '|';
  const std::size_t tab = find_unquoted(trimmed(line), "\t");
  const bool has_comma = find_unquoted(line, ",") != nowhere;
  if (has_comma && (tab == nowhere || line.find(",\t") != nowhere)) return ',';
  return tab == nowhere ? ' ' : '\t';
}

Cells cells_of(std::string_view line, char separator) {
  const std::string_view stops = separator == ' ' ? " \t" : std::string_view(&separator, 1);
  line = line.substr(0, line.find_last_not_of("; \t") + 1);
  Cells cells;
  cells.reserve(8);
  for (std::size_t end = 0; end != nowhere; line.remove_prefix(end + 1)) {
    end = find_unquoted(line, stops);
    std::string_view cell = trimmed(line.substr(0, end));
    if (cell.empty() && separator == ' ') continue;
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"') {
      cell = trimmed(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<double> number_in(std::string_view cell) {
  if (cell.find(',') == nowhere) return to_number<double>(cell);
  std::string pointed(cell);
  std::ranges::replace(pointed, ',', '.');
  return to_number<double>(pointed);
}

bool starts_numbers(const Cells& cells) {
  if (cells[0].empty()) return false;
  if (starts_like_a_number(cells[0])) return true;
  if (cells[0] == "NA" || column_name(cells[0]) == "n/a" || cells[0].starts_with('#')) return true;
  const auto numbers =
      std::ranges::count_if(cells, [](auto cell) { return number_in(cell).has_value(); });
  return 2 * u64(numbers) > cells.size();
}

bool is_odd_number(std::string_view cell) {
  const std::size_t digit = std::min(cell.find_first_of("0123456789"), cell.size());
  const std::string lead = in_lower_case(std::string(trimmed(cell.substr(0, digit))));
  if (digit == cell.size()) return is_among(lead, "over|overload|ovl|ovr|null|none|missing|?");
  if (is_blank(lead) || !number_in(cell.substr(digit))) return false;
  if (std::ranges::none_of(lead, [](u8 c) { return std::isalpha(c) != 0; })) return true;
  if (is_among(lead, "about|around|approx|approx.|ca|ca.|circa|over|under")) return true;
  // Unlike "Channel 2" and "Gain: 0.5".
  return lead.find_first_of(" \t:=,;") == nowhere && cell.find('.', digit) != nowhere;
}

void refuse_doubtful_title(const InputFile& file, const TextLine& title) {
  refuse_line(file, title.number,
              in_quotes(trimmed(title.text)) +
                  " may be a title or the first numbers; start it with #, or leave only numbers");
}

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, "|"), name) != 0;
}

void refuse_numbered_header(const InputFile& file, u64 line) {
  refuse_line(file, line,
              "is ambiguous: it may be numbers, or a header that numbers the columns, as pandas "
              "writes it; set `first_row` to header or samples");
}

std::string column_name(std::string_view cell) {
  return in_lower_case(std::string(trimmed(cell.substr(0, cell.find_first_of("([")))));
}

bool counts_from_zero(const Cells& cells) {
  u64 next = 0;
  return std::ranges::all_of(cells, [&](auto cell) { return cell == number_text(next++); });
}

bool may_be_one_number(std::string_view content) {
  return content.find_first_of(". \"") == nowhere && number_in(content);
}

void refuse_ambiguous_comma(const InputFile& file, u64 line) {
  refuse_line(file, line,
              "may be one number with a decimal comma, or two; use a decimal point, or name both "
              "columns");
}

double NumberParser::parse(const Cells& cells, std::size_t column, u64 line) {
  const std::string_view cell = cell_at(cells, column);
  const std::optional<double> number = number_in(cell);
  if (!number) {
    refuse_line(file_, line,
                "column " + number_text(column + 1) +
                    (cell.empty() ? " is empty" : " has " + in_quotes(cell)) +
                    "; give a number such as 2 or 0.5");
  }
  has_point_ |= cell.find('.') != nowhere;
  if (cell.find(',') != nowhere) {
    if (comma_.empty()) {
      comma_ = cell;
      comma_line_ = line;
    }
    comma_is_decimal_ |= !may_be_grouped(cell);
  }
  return *number;
}

double NumberParser::parse_sample(const Cells& cells, std::size_t column, u64 line) {
  // SCPI instruments write 9.9e37 for infinity, and 9.91e37 for no value.
  constexpr double over_range = 9.9e37;
  const double sample = parse(cells, column, line);
  if (std::abs(sample) < over_range * 0.999) return sample;
  refuse_line(file_, line,
              "column " + number_text(column + 1) + " has " + in_quotes(cells[column]) +
                  ", which marks a sample as over range or missing; correct it, or record with a "
                  "wider range");
}

void NumberParser::check_commas(char separator) const {
  if (comma_.empty() || (!has_point_ && (comma_is_decimal_ || separator == ';'))) return;
  refuse_line(file_, comma_line_,
              in_quotes(comma_) +
                  " may have a decimal comma, or one between thousands; write "
                  "all numbers plainly, as in 1234.5");
}

}  // namespace headrace::detail
