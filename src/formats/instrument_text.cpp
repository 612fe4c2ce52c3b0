// Sorts a trace's columns into times and signals, and reads the chosen signal.
#include "formats/instrument_text.hpp"

#include <algorithm>
#include <cmath>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/instrument_text_rows.hpp"

namespace headrace::detail {
namespace {

// SCPI instruments write 9.9e37 for infinity, and 9.91e37 for no value.
constexpr double over_range = 9.9e37;

constexpr std::string_view time_names =
    "time|t|x|x-axis|timestamp|zeit|temps|tiempo|index|sequence|sample|samples|point|points|n|"
    "second|seconds|sec|s|ms|us|\u00b5s|ns|ps";
constexpr std::string_view signal_units =
    "v|mv|uv|\u00b5v|volt|volts|a|ma|amp|ampere|w|watt|db|dbv";

bool is_among(std::string_view name, std::string_view names) {
  return std::ranges::count(split(names, "|"), name) != 0;
}

struct TraceColumn {
  void add(std::string_view cell) {
    filled += cell.empty() ? 0 : 1;
    const std::optional<double> number = number_in(cell);
    if (!number) return;
    if (numbers++ == 0) {
      first = *number;
    } else {
      least_step = std::min(least_step, *number - last);
      greatest_step = std::max(greatest_step, *number - last);
    }
    last = *number;
  }

  // Times that were rounded may repeat.
  bool rises() const { return least_step >= 0 && last > first; }
  bool rises_evenly() const { return rises() && greatest_step < 1.5 * least_step; }

  std::string_view name;
  bool is_named_as_time = false;
  u64 filled = 0;
  u64 numbers = 0;
  double first = 0;
  double last = 0;
  double least_step = HUGE_VAL;
  double greatest_step = -HUGE_VAL;
};

class TraceReader {
 public:
  explicit TraceReader(InputFile& file)
      : file_(file), table_(find_sample_rows(file)), numbers_(file) {
    scan_columns();
    check_last_title();
    name_columns();
    classify();
  }

  StoredArray read(std::string_view wanted) {
    std::string note;
    if (wanted.empty() && rows_ == 1 && columns_.size() > 2) {
      const Cells cells = table_.cells_in(table_.start->text);
      for (std::size_t i = table_.row_shape.first; i < cells.size(); ++i)
        add_sample(cells, i, table_.last_line);
      note = "line " + number_text(table_.last_line);
    } else {
      const std::size_t column = wanted.empty() ? only_signal() : signal_called(wanted);
      read_column(column);
      note = "column " + label(column) + ", lines " + number_text(table_.start->number) + " to " +
             number_text(table_.last_line);
    }
    const u64 count = numbers_.size();
    numbers_.finish(table_.separator);
    return {.dtype = Dtype::float64,
            .shape = {{count}},
            .note = number_text(count) + " samples from " + note};
  }

 private:
  void scan_columns() {
    table_.for_each([&](const Cells& cells, std::string_view line, u64 /*number*/) {
      if (cells.empty()) return;
      ++rows_;
      columns_.resize(std::max(columns_.size(), cells.size()));
      for (std::size_t i = table_.row_shape.first; i < cells.size(); ++i) columns_[i].add(cells[i]);
      may_be_one_column_ = may_be_one_column_ && table_.separator != ';' &&
                           table_.separator != '\t' &&
                           may_be_one_number(line.substr(0, line.find_last_not_of(",; \t") + 1));
      for (std::size_t i = 0; i + setting_cells + 1 < cells.size(); ++i) {
        if (cells[i] == "Source") columns_[i + setting_cells + 1].name = cells[i + 1];
      }
    });
  }

  Cells title_cells(std::string_view title) const {
    Cells cells = cells_of(title, table_.separator);
    if (table_.separator != ' ' || cells.size() == columns_.size()) return cells;
    if (columns_.size() == 1 && separator_in(title) == ' ') return {trimmed(title)};
    std::erase_if(cells, [](auto cell) { return cell.starts_with('(') || cell.starts_with('['); });
    return cells.size() == columns_.size() ? cells : Cells();
  }

  // Numbers between the header and the samples are a first row whose time is damaged.
  void check_last_title() {
    const std::vector<TextLine>& titles = table_.titles;
    if (titles.size() < 2) return;
    const Cells header = title_cells(titles[titles.size() - 2].text);
    const Cells last = title_cells(titles.back().text);
    if (last.size() < 2 || last.size() != header.size() || !number_in(last[1])) return;
    if (is_among(column_name(header[0]), time_names) && !starts_numbers({header[1]}) &&
        !is_among(column_name(last[0]), time_names)) {
      numbers_.parse(last, 0, titles.back().number);
    }
  }

  // The header is the nearest title, or the one above a row of units.
  void name_columns() {
    for (auto title = table_.titles.rbegin(); title != table_.titles.rend(); ++title) {
      const Cells cells = title_cells(title->text);
      if (cells.size() < table_.row_shape.first + table_.row_shape.numbers) return;
      bool has_units = false;
      for (std::size_t i = table_.row_shape.first; i < std::min(cells.size(), columns_.size());
           ++i) {
        const std::string name = column_name(cells[i]);
        const std::string_view word = std::string_view(name).substr(0, name.find_first_of(" _/"));
        if (!cells[i].empty()) columns_[i].name = cells[i];
        columns_[i].is_named_as_time |= is_among(name, time_names) || word == "time";
        has_units |= is_among(name, signal_units) || (name.empty() && !cells[i].empty());
      }
      if (!has_units) return;
    }
  }

  bool is_time(std::size_t place) const {
    const TraceColumn& column = columns_[place];
    const bool leads = place == table_.row_shape.first && columns_.size() > place + 1;
    const std::string name = column_name(column.name);
    // Time starts again in each segment of a capture, but "x" or "n" may also name a signal.
    if (column.is_named_as_time) return column.rises() || (leads && name.starts_with("time"));
    if (name.starts_with("ch") || name.starts_with("volt")) return false;
    if (leads && !table_.has_labels) return column.rises();
    return name.empty() && columns_.size() > place + 1 && column.rises_evenly();
  }

  // Settings beside the samples fill only a few rows.
  void classify() {
    for (std::size_t i = table_.row_shape.first; i < columns_.size(); ++i) {
      const TraceColumn& column = columns_[i];
      const bool is_channel = !column.name.empty() && column.numbers > 1;
      if (column.numbers == 0 || (2 * column.filled <= rows_ && !is_channel)) continue;
      (is_time(i) ? times_ : signals_).push_back(i);
      width_ = i + 1;
    }
    if (may_be_one_column_ && table_.separator == ',' && columns_.size() == 2 &&
        columns_[1].name.empty() && !columns_[0].rises_evenly()) {
      refuse_ambiguous_comma(file_, table_.start->number);
    }
    if (signals_.empty()) {
      file_.refuse("has time or an index, but no signal beside it; export a channel too");
    }
  }

  std::string label(std::size_t column) const {
    const std::string_view name = columns_[column].name;
    return number_text(column + 1) + (name.empty() ? "" : " (" + in_quotes(name) + ")");
  }

  [[noreturn]] void refuse_choice(const std::string& problem) const {
    constexpr std::size_t most_listed = 16;
    std::vector<std::string> labels;
    for (std::size_t i = 0; i < std::min(signals_.size(), most_listed); ++i) {
      labels.push_back(label(signals_[i]));
    }
    if (signals_.size() > most_listed) labels.push_back("... " + label(signals_.back()));
    file_.refuse(problem + "; set `column` to " + (signals_.size() > 1 ? "one of " : "") +
                 joined(labels, ", "));
  }

  std::size_t only_signal() const {
    if (signals_.size() > 1) refuse_choice("has " + number_text(signals_.size()) + " signals");
    return signals_[0];
  }

  // Any title may hold the name. One that is spelled exactly wins over others like it.
  std::size_t column_called(std::string_view wanted) const {
    Cells names;
    for (const TraceColumn& column : columns_) names.push_back(column.name);
    for (const bool exactly : {true, false}) {
      for (std::size_t i = 0; i <= table_.titles.size(); ++i) {
        const Cells header = i == 0 ? names : title_cells(table_.titles[i - 1].text);
        const auto is_it = [&](std::string_view cell) {
          return exactly ? cell == wanted
                         : !cell.empty() && column_name(cell) == column_name(wanted);
        };
        const auto count = std::ranges::count_if(header, is_it);
        if (count > 1) refuse_choice("has several columns called " + in_quotes(wanted));
        if (count == 1) return std::ranges::find_if(header, is_it) - header.begin();
      }
    }
    return nowhere;
  }

  std::size_t signal_called(std::string_view wanted) const {
    const std::optional<u64> number = to_number<u64>(wanted);
    const std::size_t column = number ? *number - 1 : column_called(wanted);
    if (std::ranges::count(times_, column) != 0) {
      refuse_choice("has time or an index in column " + label(column));
    }
    if (std::ranges::count(signals_, column) == 0) {
      refuse_choice("has no signal in a column " + in_quotes(wanted));
    }
    return column;
  }

  void add_sample(const Cells& cells, std::size_t column, u64 line) {
    const double sample = numbers_.parse(cells, column, line);
    if (!(std::abs(sample) < over_range * 0.999)) {
      refuse_line(file_, line,
                  "column " + number_text(column + 1) + " has " + in_quotes(cells[column]) +
                      ", which marks a sample as over range or missing; correct it, or record "
                      "with a wider range");
    }
    numbers_.add(sample);
  }

  void read_column(std::size_t column) {
    // With no time beside it, only an empty line shows a missing sample, and a word a bad one.
    const bool is_alone = columns_.size() == 1;
    table_.for_each([&](const Cells& cells, std::string_view text, u64 line) {
      if (cells.empty() && (!is_alone || comment_in(text) != nowhere)) return;
      const bool is_short = table_.separator == ' ' && !is_alone && cells.size() < width_;
      if (is_short || (line != table_.start->number && number_in(cell_at(cells, width_)))) {
        refuse_ragged(file_, line, width_, cells.size());
      }
      if (!times_.empty()) numbers_.parse(cells, times_[0], line);
      add_sample(cells, column, line);
    });
    for (TextLines lines = table_.start; is_alone && lines.next();) {
      if (lines->number <= table_.last_line) continue;
      const Cells cells = table_.cells_in(lines->text);
      if (cells.size() == 1 || lines->text == empty_cell) add_sample(cells, column, lines->number);
    }
  }

  InputFile& file_;
  const SampleRows table_;
  u64 rows_ = 0;
  std::vector<TraceColumn> columns_;
  bool may_be_one_column_ = true;
  std::vector<std::size_t> times_;
  std::vector<std::size_t> signals_;
  std::size_t width_ = 0;  // up to the last of either
  NumberList numbers_;
};

}  // namespace

StoredArray read_instrument_text(InputFile& file, std::string_view column) {
  return TraceReader(file).read(trimmed(column));
}

}  // namespace headrace::detail
