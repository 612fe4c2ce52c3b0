// Finds a table's header, picks its columns, and refuses rows whose meaning is ambiguous.
#include "formats/text_table.hpp"

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/text.hpp"
#include "formats/text_cells.hpp"

namespace headrace::detail {
namespace {

// A whole matrix may stand in one row.
constexpr u64 max_table_line_bytes = u64{128} << 20;

// How many numbers end a line that starts with a label, as in `taps = [0.25, 0.5,`.
u64 numbers_after_label(std::string_view line) {
  std::size_t mark = line.find_last_of("=:[{(");
  const bool is_time =
      mark != nowhere && mark > 0 && line[mark] == ':' && std::isdigit(u8(line[mark - 1])) != 0;
  if (is_time) return 0;
  if (mark == nowhere) {
    const char separator = separator_in(line);
    // Such as "Filter 2".
    if (separator == ' ' && line.find('.') == nowhere) return 0;
    mark = line.find(separator);
    // Only a header leaves its first cell empty.
    if (mark == nowhere || is_blank(line.substr(0, mark))) return 0;
  }
  const std::string_view rest = line.substr(mark + 1);
  const Cells cells = cells_of(rest, separator_in(rest));
  const auto is_number = [](auto cell) { return number_in(cell).has_value(); };
  return std::ranges::all_of(cells, is_number) ? cells.size() : 0;
}

bool names_an_index(std::string_view cell) {
  return is_among(column_name(cell), "index|idx|i|n|k|no|number");
}

class TableReader {
 public:
  TableReader(InputFile& file, std::string_view columns, bool is_list, FirstRow first_row)
      : file_(file),
        names_(columns.empty() ? Cells() : split(columns, "|")),
        is_list_(is_list),
        first_row_(first_row),
        numbers_(file) {}

  void read_line(std::string_view line, u64 number) {
    line_ = number;
    if (line.size() > max_table_line_bytes) {
      refuse_line(file_, line_,
                  "has " + number_text(line.size()) + " bytes, past the limit of " +
                      bytes_text(max_table_line_bytes) + "; write more rows, and shorter ones");
    }
    const std::size_t comment = comment_in(line);
    const std::string_view content = line.substr(0, comment);
    if (is_blank(content)) {
      if (comment != nowhere && rows_ == 0) add_title({line.substr(comment + 1), line_, true});
      if (comment == nowhere || trimmed(content) == empty_cell) note_gap(trimmed(content));
      return;
    }
    if (rows_ == 0) separator_ = separator_in(content);
    const Cells cells = cells_of(content, separator_);
    if (cells.empty()) return;
    if (rows_ == 0 && !starts_numbers(cells) && !(cells[0].empty() && is_gapped(cells))) {
      gap_ = {};
      return add_title({content, line_, false});
    }
    if (rows_ == 0 && names_.empty() && counts_from_zero(cells)) {
      if (first_row_ == FirstRow::header) {
        first_row_ = FirstRow::samples;
        return;
      }
      if (first_row_ == FirstRow::automatic && cells.size() > 1) numbered_line_ = line_;
    }
    if (rows_ == 0) pick_columns(cells);
    if (gap_.number != 0) refuse_gap();
    read_row(cells);
  }

  // A single row or column is a flat list, as it is for numpy.loadtxt.
  Extents finish() {
    if (rows_ == 0) file_.refuse("has no row of numbers; give a table of them");
    if (gap_.text == empty_cell) refuse_gap();
    if (only_fractions_ && rows_ > 1) refuse_ambiguous_comma(file_, line_);
    if (names_.empty()) check_titles_hold_no_numbers();
    if (is_list_) check_list();
    if (numbered_line_ != 0 && rows_ > 1 && header_.size() != width_)
      refuse_numbered_header(file_, numbered_line_);
    numbers_.check_commas(separator_);
    file_.continue_with(std::move(bytes_));
    if (rows_ == 1 || picked_.size() == 1) return {{rows_ * picked_.size()}};
    return {{rows_, picked_.size()}};
  }

 private:
  struct Title {
    std::string_view text;
    u64 line = 0;
    bool is_comment = false;
  };

  void add_title(const Title& title) {
    titles_.push_back(title);
    check_titles(file_, titles_.size(), line_);
  }

  // Where columns have no names, a number's meaning depends on its position, so skipping an empty
  // row would shift all that follow. A spreadsheet saves an empty cell of a single column as a
  // blank line.
  void note_gap(std::string_view content) {
    if (!names_.empty() || gap_.text == empty_cell) return;
    const bool is_row = rows_ != 0 && (width_ == 1 || !content.empty());
    if (content == empty_cell || (is_row && gap_.number == 0)) gap_ = {content, line_};
  }

  [[noreturn]] void refuse_gap() const {
    refuse_line(file_, gap_.number, "is an empty row; give its numbers, or remove the line");
  }

  void check_titles_hold_no_numbers() const {
    bool is_nearest = true;
    for (auto title = titles_.rbegin(); title != titles_.rend(); ++title) {
      if (title->is_comment) continue;
      // A coefficient file for an FPGA states a radix, and its numbers may look decimal when they
      // are not.
      const Cells setting = split(title->text, "=;");
      if (setting.size() > 1 && column_name(setting[0]).ends_with("radix") && setting[1] != "10") {
        refuse_line(file_, title->line,
                    "gives the radix " + in_quotes(setting[1]) + "; write decimal numbers");
      }
      if (!std::exchange(is_nearest, false)) continue;
      const u64 count = numbers_after_label(title->text);
      if (is_odd_number(trimmed(title->text)) ||
          (count != 0 && (count == width_ || rows_ == 1 || width_ == 1))) {
        refuse_doubtful_title(file_, {title->text, title->line});
      }
    }
  }

  void check_list() const {
    constexpr std::size_t most_listed = 16;
    const bool has_names = header_.size() == width_;
    if (picked_.size() == 1 || (rows_ == 1 && !(has_names && names_an_index(header_[0])))) return;
    std::vector<std::string> labels;
    for (const std::size_t column : std::span(picked_).first(lesser(picked_.size(), most_listed))) {
      labels.push_back(number_text(column + 1) +
                       (has_names ? " (" + in_quotes(header_[column]) + ")" : ""));
    }
    if (picked_.size() > most_listed) labels.emplace_back("...");
    file_.refuse("has the columns " + joined(labels, ", ") +
                 ", where one list is wanted; keep one, or pick it with { path, column }");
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
    std::optional<Title> unknown;
    bool indexed = false;
    for (auto title = titles_.rbegin(); title != titles_.rend(); ++title) {
      const Cells header = cells_of(title->text, separator_in(title->text));
      std::vector<std::size_t> places = places_in(header);
      const u64 missing = std::ranges::count(places, nowhere);
      const bool fits = header.size() == width_;
      if (!names_.empty() && missing == 0 && (fits || !title->is_comment)) {
        width_ = header.size();
        picked_ = std::move(places);
        return;
      }
      if (fits && (!title->is_comment || missing < names_.size())) unknown = *title;
      indexed |= fits && !title->is_comment && header[0].empty();
      if (header_.empty() && !title->is_comment) header_ = header;
    }
    if (!names_.empty() && unknown) {
      refuse_line(file_, unknown->line,
                  "the header " + in_quotes(trimmed(unknown->text)) +
                      " does not name each of the columns " + wanted_header() +
                      " once; rename them");
    }
    if (!names_.empty() && counts_from_zero(first) && first_row_ != FirstRow::samples) {
      refuse_line(file_, line_,
                  "may be a header that numbers the columns; name them " + wanted_header());
    }
    for (u64 i = indexed ? 1 : 0; i < width_; ++i) picked_.push_back(i);
  }

  // One column with decimal commas looks like two of whole numbers. A single title, a zero that no
  // whole number has, or nothing but zeros before the commas gives it away.
  void check_ambiguous_comma(const Cells& cells) {
    const std::string_view both(cells[0].begin(), cells[1].end());
    const bool ambiguous = may_be_one_number(both);
    only_fractions_ = (rows_ == 0 || only_fractions_) && ambiguous && cells[0] == "0";
    const bool padded = cells[0] == "-0" || (cells[1].size() > 1 && cells[1][0] == '0');
    if (ambiguous && (header_.size() == 1 || padded)) refuse_ambiguous_comma(file_, line_);
  }

  void read_row(const Cells& cells) {
    // Where the header has picked the columns, the others may be empty.
    const u64 least = separator_ == ' ' ? width_ : std::ranges::max(picked_) + 1;
    if (cells.size() > width_ || cells.size() < least) {
      refuse_ragged(file_, line_, width_, cells.size());
    }
    if (names_.empty() && separator_ == ',' && width_ == 2 && cells.size() == 2 &&
        header_.size() != 2)
      check_ambiguous_comma(cells);
    if (++rows_ * picked_.size() > max_samples) {
      file_.refuse("is past the limit of " + number_text(max_samples) + " numbers");
    }
    for (const std::size_t column : picked_) {
      const double number = numbers_.parse(cells, column, line_);
      const auto* first = reinterpret_cast<const u8*>(&number);
      bytes_.insert(bytes_.end(), first, first + sizeof number);
    }
  }

  InputFile& file_;
  Cells names_;
  bool is_list_;
  FirstRow first_row_;
  u64 numbered_line_ = 0;  // a first row that may be a header
  u64 line_ = 0;
  std::vector<Title> titles_;  // the titles above the first row of numbers
  Cells header_;               // the nearest line above that is no comment
  TextLine gap_;               // an empty row since the last numbers
  bool only_fractions_ = false;
  char separator_ = ' ';
  u64 width_ = 0;
  std::vector<std::size_t> picked_;
  u64 rows_ = 0;
  NumberParser numbers_;
  std::vector<u8> bytes_;  // the numbers
};

}  // namespace

StoredArray read_text_table(InputFile& file, const ReadRequest& request, FirstRow first_row) {
  TableReader reader(file, request.columns, request.is_list, first_row);
  for (TextLines lines(read_whole_text(file)); lines.next();)
    reader.read_line(lines->text, lines->number);
  return {.dtype = Dtype::float64, .shape = reader.finish()};
}

}  // namespace headrace::detail
