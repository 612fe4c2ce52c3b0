// Sorts a trace's columns into times and signals, finds its segments, and reads the chosen signals.
#include "formats/instrument_text.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/instrument_text_rows.hpp"
#include "formats/text_table.hpp"
#include "formats/time_column.hpp"

namespace headrace::detail {
namespace {

constexpr std::string_view time_names =
    "time|t|x|x-axis|timestamp|zeit|temps|tiempo|index|sequence|sample|samples|point|points|n|"
    "second|seconds|sec|s|ms|us|\u00b5s|ns|ps";
constexpr std::string_view signal_units =
    "v|mv|uv|\u00b5v|volt|volts|a|ma|amp|ampere|w|watt|db|dbv";

struct TraceColumn {
  void add(std::string_view cell, u64 row) {
    if (cell.empty()) return;
    if (filled++ == 0) first_row = row;
    end_row = row + 1;
    pointed += cell.find('.') != nowhere ? 1 : 0;
    has_pointed_zero |= cell == "0.0";
    const std::optional<double> number = number_in(cell);
    if (!number) return;
    if (numbers == 0) {
      first = *number;
    } else if (last > first && *number < (first + last) / 2) {
      if (restarts++ == 0) period = numbers;
      is_periodic &= numbers == restarts * period;
    } else {
      least_step = std::min(least_step, *number - last);
      greatest_step = std::max(greatest_step, *number - last);
    }
    ++numbers;
    last = *number;
  }

  // As time does in each segment of a capture. The last may be cut off.
  bool starts_again() const {
    return restarts != 0 && is_periodic && numbers <= (restarts + 1) * period && least_step >= 0;
  }
  // Times that were rounded may repeat.
  bool rises() const { return restarts == 0 && least_step >= 0 && last > first; }
  bool has_even_steps() const { return greatest_step < 1.5 * least_step; }
  bool rises_evenly() const { return rises() && has_even_steps(); }

  std::string_view name;
  std::string_view unit;
  bool is_named_as_time = false;
  u64 filled = 0;
  u64 first_row = 0;  // these two are about the cells that are filled
  u64 end_row = 0;
  u64 pointed = 0;
  bool has_pointed_zero = false;
  u64 restarts = 0;
  u64 period = 0;
  bool is_periodic = true;
  u64 numbers = 0;
  double first = 0;
  double last = 0;
  double least_step = HUGE_VAL;
  double greatest_step = -HUGE_VAL;
};

using ColumnPlaces = std::vector<std::size_t>;

class TraceReader : public std::enable_shared_from_this<TraceReader> {
 public:
  // An array parameter may not lose its empty cells, since a number's place is its meaning.
  TraceReader(InputFile& file, FirstRow first_row, bool trims_edges)
      : file_(file), table_(find_sample_rows(file)), trims_edges_(trims_edges) {
    const bool is_numbered = counts_from_zero(table_.cells_in(table_.start->text)) &&
                             table_.start->number < table_.last_line;
    if (is_numbered && first_row == FirstRow::header) {
      do table_.start.next();
      while (table_.cells_in(table_.start->text).empty() &&
             table_.start->number < table_.last_line);
    }
    scan_columns();
    check_last_title();
    name_columns();
    if (is_numbered && first_row == FirstRow::automatic) check_numbered_row();
    classify();
    find_segments();
  }

  FileContents contents(bool picks_column) {
    constexpr std::size_t most_signals = 65536;
    constexpr std::size_t most_headers = 32;
    const auto self = shared_from_this();
    Dataset dataset;
    dataset.open_table = [self](u32 axis) { return self->read_table(axis); };
    if (!picks_column && (rows_ == 1 ? columns_.size() > 2 : signals_.size() > most_signals)) {
      dataset.channels.push_back({{}, [self] { return self->read_table(1); }});
      return {{dataset}};
    }
    // Any title may hold a column's name.
    std::vector<Cells> headers;
    for (const TextLine& title :
         std::span(table_.titles).last(std::min(table_.titles.size(), most_headers))) {
      headers.push_back(title_cells(title.text));
    }
    for (const std::size_t column :
         std::span(signals_).first(std::min(signals_.size(), most_signals))) {
      PartName id{std::string(columns_[column].name), {}, column + 1};
      for (const Cells& header : headers) id.aliases.emplace_back(cell_at(header, column));
      dataset.channels.push_back({id, [self, column] { return self->read_signal(column); }});
    }
    return {.datasets = {dataset}, .channel_noun = "signal"};
  }

 private:
  void scan_columns() {
    table_.for_each([&](const Cells& cells, std::string_view line, u64 /*number*/) {
      if (cells.empty()) return;
      columns_.resize(std::max(columns_.size(), cells.size()));
      for (std::size_t i = table_.row_shape.first; i < cells.size(); ++i)
        columns_[i].add(cells[i], rows_);
      ++rows_;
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

  // A first row with an odd cell looks like a title.
  void check_last_title() const {
    const std::vector<TextLine>& titles = table_.titles;
    if (titles.empty() || table_.ends_titles_with_comment || table_.has_labels) return;
    const TextLine& title = titles.back();
    if (columns_.size() == 1 && is_odd_number(trimmed(title.text)))
      refuse_doubtful_title(file_, title);
    const Cells last = title_cells(title.text);
    if (last.size() < 2 || last.size() != columns_.size() ||
        is_among(column_name(last[0]), time_names) || last[0].empty() ||
        !std::all_of(last.begin() + 1, last.end(),
                     [](auto cell) { return number_in(cell).has_value(); })) {
      return;
    }
    if (titles.size() > 1) {
      const Cells header = title_cells(titles[titles.size() - 2].text);
      if (header.size() == last.size() && !starts_numbers({header[1]})) {
        NumberList(file_).parse(last, 0, title.number);
      }
    }
    // A header may number its channels, and a setting's name has several words or a colon.
    const bool is_header = last.size() > 2 && (counts_from_zero({last.begin() + 1, last.end()}) ||
                                               (last[1] == "1" && last[2] == "2"));
    const bool is_setting = titles.size() > 1 || last[0].find_first_of(" :=") != nowhere;
    if (is_odd_number(last[0]) || !(is_header || is_setting)) refuse_doubtful_title(file_, title);
  }

  // A first row of 0,1,2 is samples if it has a header, or starts a column of even times. A single
  // 0 is a header only above floats as pandas writes them.
  void check_numbered_row() const {
    const TraceColumn& first = columns_[0];
    if (!columns_.back().name.empty() ||
        ((first.rises() || first.starts_again()) && first.has_even_steps()))
      return;
    if (columns_.size() > 1 || (first.pointed + 1 == rows_ && first.has_pointed_zero)) {
      refuse_numbered_header(file_, table_.start->number);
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
        const bool is_unit = is_among(name, signal_units) || (name.empty() && !cells[i].empty());
        has_units |= is_unit;
        const std::size_t bracket = cells[i].find_first_of("([");
        if (bracket != nowhere) {
          columns_[i].unit = split(cells[i].substr(bracket + 1), ")]")[0];
        } else if (is_unit || is_among(name, "second|seconds|sec|s|ms|us|ns")) {
          columns_[i].unit = cells[i];
        }
      }
      if (!has_units) return;
    }
  }

  bool is_time(std::size_t place) const {
    const TraceColumn& column = columns_[place];
    const bool leads = place == table_.row_shape.first && columns_.size() > place + 1;
    const std::string name = column_name(column.name);
    // "x" or "n" may also name a signal.
    if (column.is_named_as_time) {
      const bool has_unequal_segments = column.restarts != 0 && column.has_even_steps();
      return column.rises() || column.starts_again() ||
             (leads && (name == "t" || name.starts_with("time") || has_unequal_segments));
    }
    if (name.starts_with("ch") || name.starts_with("volt")) return false;
    if (leads && !table_.has_labels) {
      return column.rises() || (column.starts_again() && column.has_even_steps() &&
                                column.period > 2 && column.numbers % column.period == 0);
    }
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
        columns_[1].name.empty() && !columns_[0].rises_evenly() &&
        !(is_time(0) && columns_[0].starts_again())) {
      refuse_ambiguous_comma(file_, table_.start->number);
    }
    if (signals_.empty()) {
      file_.refuse("has time or an index, but no signal beside it; export a channel too");
    }
  }

  std::string label(std::size_t column) const {
    const std::string name = channel_name(std::string(columns_[column].name));
    return number_text(column + 1) + (name.empty() ? "" : " (" + in_quotes(name) + ")");
  }

  // Segments show in a time that starts again, or in LeCroy's titles: "Segments,2,SegmentSize,3",
  // and under "Segment,TrigTime,TimeSinceSegment1" a line for each.
  void find_segments() {
    bool lists_triggers = false;
    for (const TextLine& title : table_.titles) {
      const Cells cells = cells_of(title.text, separator_in(title.text));
      if (cells.size() < 3) continue;
      if (cells[0] == "Segments" && cells[2] == "SegmentSize") {
        segments_ = std::max<u64>(to_number<u32>(cells[1]).value_or(1), 1);
        segment_rows_ = to_number<u32>(cell_at(cells, 3)).value_or(0);
      }
      if (lists_triggers && number_in(cells[0])) {
        triggers_.push_back(trigger_tag(number_in(cells.back()).value_or(0)));
      }
      lists_triggers |= cells.back() == "TimeSinceSegment1";
    }
    for (const std::size_t place : times_) {
      if (!columns_[place].starts_again()) continue;
      segments_ = std::max(segments_, columns_[place].restarts + 1);
      segment_rows_ = columns_[place].period;
      return;
    }
    if (segments_ > 1 && rows_ > segments_ * segment_rows_) {
      file_.refuse("has " + counted(rows_, "row") + ", but its titles say " +
                   counted(segments_, "segment") + " of " + number_text(segment_rows_) +
                   "; correct them, or export it again");
    }
  }

  // An index may stand beside the time.
  std::optional<std::size_t> time_column() const {
    const auto is_named_time = [&](std::size_t place) {
      return column_name(columns_[place].name).starts_with("t");
    };
    if (times_.empty()) return std::nullopt;
    const auto named = std::ranges::find_if(times_, is_named_time);
    return named != times_.end() ? *named : times_[0];
  }

  // The columns that may spell a date and a time of day between them.
  ColumnPlaces clock_columns() const {
    const Cells cells = table_.cells_in(table_.start->text);
    ColumnPlaces places;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool is_text = i < table_.row_shape.first
                               ? table_.has_labels
                               : columns_[i].numbers == 0 && columns_[i].filled == rows_;
      if (is_text && may_be_clock(cells[i])) places.push_back(i);
    }
    return places;
  }

  // The file continues with these columns, row by row. The shape counts the rows. They have times
  // if samples run down the columns.
  StoredArray read_columns(const ColumnPlaces& wanted, bool runs_down) const {
    const std::optional<std::size_t> time = runs_down ? time_column() : std::nullopt;
    // An index shows no gap, so a clock beside it is read too.
    const bool has_time = time && column_name(columns_[*time].name).starts_with("t");
    const ColumnPlaces clock_places =
        runs_down && !has_time && segments_ == 1 ? clock_columns() : ColumnPlaces();
    ClockColumn clock;
    // With no time beside it, only an empty line shows a missing sample, and a word a bad one.
    const bool is_alone = columns_.size() == 1;
    const bool trims = trims_edges_ && time && segments_ == 1 && table_.separator != ' ';
    u64 first_row = trims ? rows_ : 0;
    u64 end_row = trims ? 0 : rows_;
    for (const std::size_t column : wanted) {
      first_row = std::min(first_row, columns_[column].first_row);
      end_row = std::max(end_row, columns_[column].end_row);
    }
    StoredArray array{.dtype = Dtype::float64, .shape = {{end_row - first_row}}};
    NumberList numbers(file_);
    TimeColumn times;
    u64 row = 0;
    u64 first_line = 0;
    u64 last_line = 0;
    table_.for_each([&](const Cells& cells, std::string_view text, u64 line) {
      if (cells.empty() && (!is_alone || comment_in(text) != nowhere)) return;
      const bool is_short = table_.separator == ' ' && !is_alone && cells.size() < width_;
      if (is_short || (line != table_.start->number && number_in(cell_at(cells, width_)))) {
        refuse_ragged(file_, line, width_, cells.size());
      }
      const double when = time ? numbers.parse(cells, *time, line) : 0;
      ++row;
      if (row <= first_row || (trims && row > end_row)) return;
      if (time) times.add(when, cells[*time], line);
      std::string stamp;
      for (const std::size_t place : clock_places) stamp.append(cell_at(cells, place)) += ' ';
      clock.add(stamp, line);
      if (segments_ > 1 && row % segment_rows_ == 0) times.finish(array);
      for (const std::size_t column : wanted)
        numbers.add(numbers.parse_sample(cells, column, line));
      if (first_line == 0) first_line = line;
      last_line = line;
    });
    for (TextLines lines = table_.start; is_alone && lines.next();) {
      if (lines->number <= table_.last_line) continue;
      const Cells cells = table_.cells_in(lines->text);
      if (cells.size() == 1 || lines->text == empty_cell)
        numbers.parse_sample(cells, 0, lines->number);
    }
    clock.finish(array);
    if (time && (segments_ > 1 || array.time_step == 0)) array.time_unit = columns_[*time].unit;
    times.finish(array);
    numbers.finish(table_.separator);
    array.note = first_line == last_line
                     ? "line " + number_text(first_line)
                     : "lines " + number_text(first_line) + " to " + number_text(last_line);
    if (const u64 empty = rows_ - array.shape.samples()) {
      array.note += "; left out " + counted(empty, "empty row") + " at the start or the end";
    }
    return array;
  }

  // Rigol numbers its rows, and gives the times under "Start" and "Increment" in the header.
  void apply_stated_times(StoredArray& array) const {
    if (table_.titles.size() != 2) return;
    const Cells names = title_cells(table_.titles[0].text);
    const Cells values = title_cells(table_.titles[1].text);
    const std::size_t start = std::ranges::find(names, "Start") - names.begin();
    if (cell_at(names, start + 1) != "Increment" || array.time_step != 1) return;
    array.time_step = number_in(cell_at(values, start + 1)).value_or(0);
    array.time_origin =
        number_in(cell_at(values, start)).value_or(0) + array.time_origin * array.time_step;
    array.time_unit = "s";
  }

  StoredArray read_signal(std::size_t column) const {
    StoredArray array = read_columns({column}, true);
    apply_stated_times(array);
    array.unit = columns_[column].unit;
    array.note = " from column " + label(column) + ", " + array.note;
    if (segments_ == 1) {
      array.note.insert(0, number_text(array.shape.samples()) + " samples");
      return array;
    }
    array.shape = {{segment_rows_}};
    array.count = segments_;
    array.note.insert(0, counted(segments_, "segment") + " of " + counted(segment_rows_, "sample"));
    if (triggers_.size() == segments_) {
      array.tag_of = [tags = triggers_](u64 index, std::span<const u8>) { return tags[index]; };
      array.tag_meaning = trigger_tag_meaning;
    }
    return array;
  }

  // Along a row, only a header can say that a column holds no samples: by naming it as a time or
  // not at all, or by numbering the columns after it.
  ColumnPlaces columns_of_a_row() const {
    const auto is_numbered = [](std::string_view name) {
      return !name.empty() && std::isdigit(u8(name.back())) != 0;
    };
    const std::string_view last_name = columns_[width_ - 1].name;
    ColumnPlaces wanted;
    for (std::size_t i = table_.row_shape.first; i < width_; ++i) {
      const TraceColumn& column = columns_[i];
      const bool is_label = column.name.empty() || (column.is_named_as_time && is_time(i)) ||
                            (is_numbered(last_name) && !is_numbered(column.name));
      if (!wanted.empty() || last_name.empty() || !is_label || i + 1 == width_) wanted.push_back(i);
    }
    return wanted;
  }

  StoredArray read_table(u32 axis) const {
    if (axis == 0 && signals_.size() == 1) return read_signal(signals_[0]);
    if (axis == 0 && segments_ > 1)
      file_.refuse("has segments; leave out `axis`, and set `channel`");
    const ColumnPlaces wanted = axis == 0 ? signals_ : columns_of_a_row();
    StoredArray array = read_columns(wanted, axis == 0);
    if (axis == 1 && rows_ == 1) {
      array.shape = {{wanted.size()}};
      array.note.insert(0, number_text(wanted.size()) + " samples from ");
      return array;
    }
    array.shape.extents.push_back(wanted.size());
    array.note.insert(0, "columns " + label(wanted[0]) + " to " + label(wanted.back()) + ", ");
    return array;
  }

  InputFile& file_;
  SampleRows table_;
  bool trims_edges_;
  u64 rows_ = 0;
  std::vector<TraceColumn> columns_;
  bool may_be_one_column_ = true;
  ColumnPlaces times_;
  ColumnPlaces signals_;
  std::size_t width_ = 0;  // up to the last of either
  u64 segments_ = 1;
  u64 segment_rows_ = 0;
  std::vector<u64> triggers_;
};

}  // namespace

FileContents read_text(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  const RecordKind kind = request.record_kind;
  if ((kind == RecordKind::frames || kind == RecordKind::whole) && !settings.picks_a_channel()) {
    return single_part(read_text_table(file, request, settings.first_row));
  }
  return std::make_shared<TraceReader>(file, settings.first_row, kind != RecordKind::whole)
      ->contents(settings.picks_a_channel());
}

}  // namespace headrace::detail
