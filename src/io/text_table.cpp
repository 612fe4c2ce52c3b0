#include "io/text_table.hpp"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "io/text_cells.hpp"
#include "plan/text.hpp"

namespace headrace::detail {
namespace {

// A whole matrix may stand in one row.
constexpr u64 max_table_line_bytes = u64{128} << 20;

class TableReader {
 public:
  TableReader(InputFile& file, std::string_view columns)
      : file_(file), names_(columns.empty() ? Cells() : split(columns, "|")), numbers_(file) {}

  void read_line(std::string_view line, u64 number) {
    line_ = number;
    check_line(file_, {line, number}, max_table_line_bytes);
    const std::size_t comment = comment_in(line);
    const std::string_view content = line.substr(0, comment);
    if (is_blank(content)) {
      if (comment != nowhere && rows_ == 0) add_title({line.substr(comment + 1), line_, true});
      return;
    }
    if (rows_ == 0) separator_ = separator_in(content);
    const Cells cells = cells_of(content, separator_);
    if (cells.empty()) return;
    if (rows_ == 0 && !starts_numbers(cells) && !(cells[0].empty() && is_gapped(cells))) {
      return add_title({content, line_, false});
    }
    if (rows_ == 0) pick_columns(cells);
    read_row(cells);
  }

  // A single row or column is a flat list, as it is for numpy.loadtxt.
  Extents finish() {
    if (rows_ == 0) file_.refuse("has no row of numbers; give a table of them");
    if (only_fractions_ && rows_ > 1) refuse_pair(file_, line_);
    numbers_.finish(separator_);
    if (rows_ == 1 || picked_.size() == 1) return {{rows_ * picked_.size()}};
    return {{rows_, picked_.size()}};
  }

 private:
  struct Place {
    std::string_view text;
    u64 line = 0;
    bool is_comment = false;
  };

  void add_title(const Place& title) {
    above_.push_back(title);
    check_titles(file_, above_.size(), line_);
  }

  // Whether numbers after an empty cell are a row with a gap. pandas numbers its columns from 0.
  static bool is_gapped(const Cells& cells) {
    return std::ranges::any_of(cells, [](auto cell) { return number_in(cell).has_value(); }) &&
           !counts_from_zero({cells.begin() + 1, cells.end()});
  }

  // Where the header has each wanted column, or `nowhere`.
  std::vector<std::size_t> places_in(const Cells& header) const {
    std::vector<std::size_t> places;
    for (const std::string_view name : names_) {
      const Cells spellings = split(name, ",");
      const auto is_it = [&](auto cell) {
        return std::ranges::count(spellings, column_name(cell)) != 0;
      };
      places.push_back(std::ranges::count_if(header, is_it) == 1
                           ? std::ranges::find_if(header, is_it) - header.begin()
                           : nowhere);
    }
    return places;
  }

  std::string wanted_header() const {
    std::vector<std::string> names;
    for (const std::string_view name : names_) names.emplace_back(split(name, ",")[0]);
    return joined(names, ",");
  }

  // The header is the nearest line above that names the wanted columns, even in a comment, where
  // numpy.savetxt puts it. Other names would leave their meaning to a guess.
  void pick_columns(const Cells& first) {
    width_ = first.size();
    std::optional<Place> unknown;
    bool indexed = false;
    for (auto above = above_.rbegin(); above != above_.rend(); ++above) {
      const Cells header = cells_of(above->text, separator_in(above->text));
      std::vector<std::size_t> places = places_in(header);
      const u64 missing = std::ranges::count(places, nowhere);
      const bool fits = header.size() == width_;
      if (!names_.empty() && missing == 0 && (fits || !above->is_comment)) {
        width_ = header.size();
        picked_ = std::move(places);
        return;
      }
      if (fits && (!above->is_comment || missing < names_.size())) unknown = *above;
      indexed |= fits && !above->is_comment && header[0].empty();
      if (titles_ == 0 && !above->is_comment) titles_ = header.size();
    }
    if (!names_.empty() && unknown) {
      refuse_line(file_, unknown->line,
                  "the header " + in_quotes(trimmed(unknown->text)) +
                      " does not name each of the columns " + wanted_header() +
                      " once; rename them");
    }
    if (!names_.empty() && counts_from_zero(first)) {
      refuse_line(file_, line_,
                  "may be a header that numbers the columns; name them " + wanted_header());
    }
    for (u64 i = indexed ? 1 : 0; i < width_; ++i) picked_.push_back(i);
  }

  // One column with decimal commas looks like two of whole numbers. A single title, a zero that no
  // whole number has, or nothing but zeros before the commas gives it away.
  void check_pair(const Cells& cells) {
    const std::string_view both(cells[0].begin(), cells[1].end());
    const bool ambiguous = may_be_one_number(both);
    only_fractions_ = (rows_ == 0 || only_fractions_) && ambiguous && cells[0] == "0";
    const bool padded = cells[0] == "-0" || (cells[1].size() > 1 && cells[1][0] == '0');
    if (ambiguous && (titles_ == 1 || padded)) refuse_pair(file_, line_);
  }

  void read_row(const Cells& cells) {
    // Where the header has picked the columns, the others may be empty.
    const u64 least = separator_ == ' ' ? width_ : std::ranges::max(picked_) + 1;
    if (cells.size() > width_ || cells.size() < least) {
      refuse_ragged(file_, line_, width_, cells.size());
    }
    if (names_.empty() && separator_ == ',' && width_ == 2 && cells.size() == 2 && titles_ != 2)
      check_pair(cells);
    for (const std::size_t column : picked_) numbers_.add(numbers_.parse(cells, column, line_));
    ++rows_;
  }

  const InputFile& file_;
  Cells names_;
  u64 line_ = 0;
  std::vector<Place> above_;  // the first row of numbers
  u64 titles_ = 0;            // in the nearest line above that is no comment
  bool only_fractions_ = false;
  char separator_ = ' ';
  u64 width_ = 0;
  std::vector<std::size_t> picked_;
  u64 rows_ = 0;
  NumberList numbers_;
};

}  // namespace

StoredArray read_text_table(InputFile& file, std::string_view columns) {
  TableReader reader(file, columns);
  for (TextLines lines(read_whole_text(file)); lines.next();)
    reader.read_line(lines->text, lines->number);
  return {.dtype = Dtype::float64, .shape = reader.finish()};
}

}  // namespace headrace::detail
