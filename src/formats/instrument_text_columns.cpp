// Sorts a trace's columns into times and signals, by their names and their numbers, and finds its
// segments.
#include "formats/instrument_text_columns.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "formats/time_column.hpp"

namespace headrace::detail {
namespace {

constexpr std::string_view time_names =
    "time|t|x|x-axis|timestamp|zeit|temps|tiempo|index|sequence|sample|samples|point|points|n|"
    "second|seconds|sec|s|ms|us|\u00b5s|ns|ps";
constexpr std::string_view signal_units =
    "v|mv|uv|\u00b5v|volt|volts|a|ma|amp|ampere|w|watt|db|dbv";

}  // namespace

void TraceColumn::add(std::string_view cell, u64 row) {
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

ExportColumns::ExportColumns(InputFile& file, FirstRow first_row)
    : file(file), table(find_sample_rows(file)) {
  const bool is_numbered =
      counts_from_zero(table.cells_in(table.start->text)) && table.start->number < table.last_line;
  if (is_numbered && first_row == FirstRow::header) {
    do table.start.next();
    while (table.cells_in(table.start->text).empty() && table.start->number < table.last_line);
  }
  scan_columns();
  check_last_title();
  name_columns();
  if (is_numbered && first_row == FirstRow::automatic) check_numbered_row();
  classify();
  find_segments();
}

void ExportColumns::scan_columns() {
  for (RowCursor row(table); row.next();) {
    check_not_stopped(file);
    const Cells& cells = row.cells();
    if (cells.empty()) continue;
    const std::string_view line = row.line()->text;
    // A file may be cut off within its last time, which then says nothing about the others.
    const bool is_cut_off = row.line()->number == table.last_line && rows > 1 &&
                            columns.size() > 1 && line.find(table.separator) == nowhere;
    columns.resize(std::max(columns.size(), cells.size()));
    for (std::size_t i = table.row_shape.first; i < cells.size() && !is_cut_off; ++i)
      columns[i].add(cells[i], rows);
    ++rows;
    may_be_one_column_ = may_be_one_column_ && table.separator != ';' && table.separator != '\t' &&
                         may_be_one_number(line.substr(0, line.find_last_not_of(",; \t") + 1));
    for (std::size_t i = 0; i + setting_cells + 1 < cells.size(); ++i) {
      if (cells[i] == "Source") columns[i + setting_cells + 1].name = cells[i + 1];
    }
  }
  if (columns.empty()) file.refuse("has changed while it was being read; try again");
}

Cells ExportColumns::title_cells(std::string_view title) const {
  Cells cells = cells_of(title, table.separator);
  if (table.separator != ' ' || cells.size() == columns.size()) return cells;
  if (columns.size() == 1 && separator_in(title) == ' ') return {trimmed(title)};
  std::erase_if(cells, [](auto cell) { return cell.starts_with('(') || cell.starts_with('['); });
  return cells.size() == columns.size() ? cells : Cells();
}

// A first row with an odd cell looks like a title.
void ExportColumns::check_last_title() const {
  const std::vector<ExportTitle>& titles = table.titles;
  if (titles.empty() || table.ends_titles_with_comment || table.has_labels) return;
  const TextLine title{titles.back().text, titles.back().number};
  if (columns.size() == 1 && is_odd_number(trimmed(title.text))) refuse_doubtful_title(file, title);
  const Cells last = title_cells(title.text);
  if (last.size() < 2 || last.size() != columns.size() ||
      is_among(column_name(last[0]), time_names) || last[0].empty() ||
      !std::all_of(last.begin() + 1, last.end(),
                   [](auto cell) { return number_in(cell).has_value(); })) {
    return;
  }
  if (titles.size() > 1) {
    const Cells header = title_cells(titles[titles.size() - 2].text);
    if (header.size() == last.size() && !starts_numbers({header[1]})) {
      NumberParser(file).parse(last, 0, title.number);
    }
  }
  // A header may number its channels, and a setting's name has several words or a colon.
  const bool is_header = last.size() > 2 && (counts_from_zero({last.begin() + 1, last.end()}) ||
                                             (last[1] == "1" && last[2] == "2"));
  const bool is_setting = titles.size() > 1 || last[0].find_first_of(" :=") != nowhere;
  if (is_odd_number(last[0]) || !(is_header || is_setting)) refuse_doubtful_title(file, title);
}

// A first row of 0,1,2 is samples if it has a header, or starts a column of even times. A single
// 0 is a header only above floats as pandas writes them.
void ExportColumns::check_numbered_row() const {
  const TraceColumn& first = columns[0];
  if (!columns.back().name.empty() ||
      ((first.rises() || first.starts_again()) && first.has_even_steps()))
    return;
  if (columns.size() > 1 || (first.pointed + 1 == rows && first.has_pointed_zero)) {
    refuse_numbered_header(file, table.start->number);
  }
}

// The header is the nearest title, or the one above a row of units.
void ExportColumns::name_columns() {
  for (auto title = table.titles.rbegin(); title != table.titles.rend(); ++title) {
    const Cells cells = title_cells(title->text);
    if (cells.size() < table.row_shape.first + table.row_shape.numbers) return;
    bool has_units = false;
    for (std::size_t i = table.row_shape.first; i < std::min(cells.size(), columns.size()); ++i) {
      const std::string name = column_name(cells[i]);
      const std::string_view word = std::string_view(name).substr(0, name.find_first_of(" _/"));
      if (!cells[i].empty()) columns[i].name = cells[i];
      columns[i].is_named_as_time |= is_among(name, time_names) || word == "time";
      const bool is_unit = is_among(name, signal_units) || (name.empty() && !cells[i].empty());
      has_units |= is_unit;
      const std::size_t bracket = cells[i].find_first_of("([");
      if (bracket != nowhere) {
        columns[i].unit = split(cells[i].substr(bracket + 1), ")]")[0];
      } else if (is_unit || is_among(name, "second|seconds|sec|s|ms|us|ns")) {
        columns[i].unit = cells[i];
      }
    }
    if (!has_units) return;
  }
}

bool ExportColumns::is_time(std::size_t place) const {
  const TraceColumn& column = columns[place];
  const bool leads = place == table.row_shape.first && columns.size() > place + 1;
  const std::string name = column_name(column.name);
  // "x" or "n" may also name a signal.
  if (column.is_named_as_time) {
    const bool has_unequal_segments = column.restarts != 0 && column.has_even_steps();
    return column.rises() || column.starts_again() ||
           (leads && (name == "t" || name.starts_with("time") || has_unequal_segments));
  }
  if (name.starts_with("ch") || name.starts_with("volt")) return false;
  if (leads && !table.has_labels) {
    return column.rises() || (column.starts_again() && column.has_even_steps() &&
                              column.period > 2 && column.numbers % column.period == 0);
  }
  return name.empty() && columns.size() > place + 1 && column.rises_evenly();
}

// Settings beside the samples fill only a few rows.
void ExportColumns::classify() {
  for (std::size_t i = table.row_shape.first; i < columns.size(); ++i) {
    const TraceColumn& column = columns[i];
    const bool is_channel = !column.name.empty() && column.numbers > 1;
    if (column.numbers == 0 || (2 * column.filled <= rows && !is_channel)) continue;
    (is_time(i) ? times : signals).push_back(i);
    width = i + 1;
  }
  if (may_be_one_column_ && table.separator == ',' && columns.size() == 2 &&
      columns[1].name.empty() && !columns[0].rises_evenly() &&
      !(is_time(0) && columns[0].starts_again())) {
    refuse_ambiguous_comma(file, table.start->number);
  }
  if (signals.empty()) {
    file.refuse("has time or an index, but no signal beside it; export a channel too");
  }
}

std::string ExportColumns::label(std::size_t column) const {
  const std::string name = channel_name(columns[column].name);
  return number_text(column + 1) + (name.empty() ? "" : " (" + in_quotes(name) + ")");
}

// Segments show in a time that starts again, or in LeCroy's titles: "Segments,2,SegmentSize,3",
// and under "Segment,TrigTime,TimeSinceSegment1" a line for each.
void ExportColumns::find_segments() {
  bool lists_triggers = false;
  for (const ExportTitle& title : table.titles) {
    const Cells cells = cells_of(title.text, separator_in(title.text));
    if (cells.size() < 3) continue;
    if (cells[0] == "Segments" && cells[2] == "SegmentSize") {
      segments = std::max<u64>(to_number<u32>(cells[1]).value_or(1), 1);
      segment_rows = to_number<u32>(cell_at(cells, 3)).value_or(0);
    }
    if (lists_triggers && number_in(cells[0])) {
      triggers.push_back(trigger_tag(number_in(cells.back()).value_or(0)));
    }
    lists_triggers |= cells.back() == "TimeSinceSegment1";
  }
  for (const std::size_t place : times) {
    if (!columns[place].starts_again()) continue;
    segments = std::max(segments, columns[place].restarts + 1);
    segment_rows = columns[place].period;
    return;
  }
  if (segments > 1 && rows > segments * segment_rows) {
    file.refuse("has " + counted(rows, "row") + ", but its titles say " +
                counted(segments, "segment") + " of " + number_text(segment_rows) +
                "; correct them, or export it again");
  }
}

std::optional<std::size_t> ExportColumns::time_column() const {
  const auto is_named_time = [&](std::size_t place) {
    return column_name(columns[place].name).starts_with("t");
  };
  if (times.empty()) return std::nullopt;
  const auto named = std::ranges::find_if(times, is_named_time);
  return named != times.end() ? *named : times[0];
}

ColumnPlaces ExportColumns::clock_columns() const {
  const Cells cells = table.cells_in(table.start->text);
  ColumnPlaces places;
  for (std::size_t i = 0; i < cells.size(); ++i) {
    const bool is_text = i < table.row_shape.first
                             ? table.has_labels
                             : columns[i].numbers == 0 && columns[i].filled == rows;
    if (is_text && may_be_clock(cells[i])) places.push_back(i);
  }
  return places;
}

// Along a row, only a header can say that a column holds no samples: by naming it as a time or
// not at all, or by numbering the columns after it.
ColumnPlaces ExportColumns::columns_of_a_row() const {
  const auto is_numbered = [](std::string_view name) {
    return !name.empty() && std::isdigit(u8(name.back())) != 0;
  };
  const std::string_view last_name = columns[width - 1].name;
  ColumnPlaces wanted;
  for (std::size_t i = table.row_shape.first; i < width; ++i) {
    const TraceColumn& column = columns[i];
    const bool is_label = column.name.empty() || (column.is_named_as_time && is_time(i)) ||
                          (is_numbered(last_name) && !is_numbered(column.name));
    if (!wanted.empty() || last_name.empty() || !is_label || i + 1 == width) wanted.push_back(i);
  }
  return wanted;
}

}  // namespace headrace::detail
