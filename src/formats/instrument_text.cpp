// Checks the chosen signals of an export in one pass over its rows, and streams them in another.
#include "formats/instrument_text.hpp"

#include <algorithm>
#include <exception>
#include <headrace/error.hpp>
#include <memory>
#include <string>
#include <vector>

#include "base/text.hpp"
#include "formats/instrument_text_columns.hpp"
#include "formats/text_table.hpp"
#include "formats/time_column.hpp"

namespace headrace::detail {
namespace {

// Gives the numbers of some columns, row by row.
class ExportDecoder final : public Decoder {
 public:
  // With `trims`, rows before the first sample and after the last are left out.
  ExportDecoder(std::shared_ptr<const ExportColumns> text, ColumnPlaces wanted,
                std::optional<std::size_t> time, bool trims)
      : text_(std::move(text)),
        wanted_(std::move(wanted)),
        time_(time),
        trims_(trims),
        first_row_(trims ? text_->rows : 0),
        end_row_(trims ? 0 : text_->rows),
        cursor_(text_->table),
        numbers_(text_->file) {
    for (const std::size_t column : wanted_) {
      first_row_ = std::min(first_row_, text_->columns[column].first_row);
      end_row_ = std::max(end_row_, text_->columns[column].end_row);
    }
  }

  u64 rows() const { return end_row_ - first_row_; }
  const NumberParser& numbers() const { return numbers_; }
  const RowCursor& row() const { return cursor_; }
  double time() const { return when_; }

  // Moves to the next row of samples, and refuses one that is bad. False at the end.
  bool next_row() {
    const SampleRows& table = text_->table;
    // With no time beside it, only an empty line shows a missing sample, and a word a bad one.
    const bool is_alone = text_->columns.size() == 1;
    while (cursor_.next()) {
      const Cells& cells = cursor_.cells();
      const u64 line = cursor_.line()->number;
      if (cells.empty() && (!is_alone || comment_in(cursor_.line()->text) != nowhere)) continue;
      const bool is_short = table.separator == ' ' && !is_alone && cells.size() < text_->width;
      if (is_short || (line != table.start->number && number_in(cell_at(cells, text_->width)))) {
        refuse_ragged(text_->file, line, text_->width, cells.size());
      }
      if (time_) when_ = numbers_.parse(cells, *time_, line);
      ++row_;
      if (row_ <= first_row_ || (trims_ && row_ > end_row_)) continue;
      samples_.clear();
      for (const std::size_t column : wanted_)
        samples_.push_back(numbers_.parse_sample(cells, column, line));
      return true;
    }
    for (TextLines lines = cursor_.line(); is_alone && lines.next();) {
      const Cells cells = table.cells_in(lines->text);
      if (cells.size() == 1 || lines->text == empty_cell)
        numbers_.parse_sample(cells, 0, lines->number);
    }
    return false;
  }

  // The rows before a bad one come first.
  std::span<const u8> next(std::span<u8> /*room*/) override {
    piece_.clear();
    try {
      while (!damage_ && piece_.size() < 8192 && next_row())
        piece_.insert(piece_.end(), samples_.begin(), samples_.end());
    } catch (const InputError&) {
      damage_ = std::current_exception();
    }
    if (piece_.empty() && damage_) std::rethrow_exception(damage_);
    return {reinterpret_cast<const u8*>(piece_.data()), piece_.size() * sizeof(double)};
  }

 private:
  std::shared_ptr<const ExportColumns> text_;
  ColumnPlaces wanted_;
  std::optional<std::size_t> time_;
  bool trims_;
  u64 first_row_;
  u64 end_row_;
  RowCursor cursor_;
  NumberParser numbers_;
  u64 row_ = 0;
  double when_ = 0;
  std::vector<double> samples_;  // of this row
  std::vector<double> piece_;
  std::exception_ptr damage_;
};

class ExportReader {
 public:
  ExportReader(InputFile& file, const FileSettings& settings, RecordKind kind)
      : text_(std::make_shared<ExportColumns>(file, settings.first_row)),
        is_parameter_(kind == RecordKind::whole),
        shape_(settings.shape) {}

  FileContents contents(bool picks_column) const {
    constexpr std::size_t most_signals = 65536;
    constexpr std::size_t most_headers = 32;
    const ExportColumns& text = *text_;
    Dataset dataset;
    dataset.open_table = [self = *this](u32 axis) { return self.read_table(axis); };
    if (!picks_column &&
        (text.rows == 1 ? text.columns.size() > 2 : text.signals.size() > most_signals)) {
      dataset.channels.push_back({{}, [self = *this] { return self.read_table(1); }});
      return {{dataset}};
    }
    // Any title may hold a column's name.
    std::vector<Cells> headers;
    const std::span titles(text.table.titles);
    for (const ExportTitle& title : titles.last(std::min(titles.size(), most_headers))) {
      headers.push_back(text.title_cells(title.text));
    }
    for (const std::size_t column :
         std::span(text.signals).first(std::min(text.signals.size(), most_signals))) {
      PartName id{text.columns[column].name, {}, column + 1};
      for (const Cells& header : headers) id.aliases.emplace_back(cell_at(header, column));
      dataset.channels.push_back({id, [self = *this, column] { return self.read_signal(column); }});
    }
    return {.datasets = {dataset}, .channel_noun = "signal"};
  }

 private:
  // A bad row after the first record is an error only once the records before it have been given.
  bool holds_a_record(u64 rows, u64 columns, bool runs_down) const {
    if (is_parameter_ || rows == 0) return false;
    if (!shape_.extents.empty()) return rows * columns >= shape_.samples();
    return !runs_down || (text_->segments > 1 && rows >= text_->segment_rows);
  }

  // The shape counts the rows. They have times if samples run down the columns.
  StoredArray read_columns(const ColumnPlaces& wanted, bool runs_down) const {
    const ExportColumns& text = *text_;
    const std::optional<std::size_t> time = runs_down ? text.time_column() : std::nullopt;
    // An index shows no gap, so a clock beside it is read too.
    const bool has_time = time && column_name(text.columns[*time].name).starts_with("t");
    const ColumnPlaces clock_places =
        runs_down && !has_time && text.segments == 1 ? text.clock_columns() : ColumnPlaces();
    // An array parameter may not lose its empty cells, since a number's place is its meaning.
    const bool trims = !is_parameter_ && time && text.segments == 1 && text.table.separator != ' ';
    ExportDecoder checked(text_, wanted, time, trims);
    StoredArray array{.dtype = Dtype::float64,
                      .shape = {{checked.rows()}},
                      .decoder = std::make_shared<ExportDecoder>(checked)};
    ClockColumn clock;
    TimeColumn times;
    u64 rows = 0;
    u64 first_line = 0;
    u64 last_line = 0;
    try {
      while (checked.next_row()) {
        check_not_stopped(text.file);
        const Cells& cells = checked.row().cells();
        last_line = checked.row().line()->number;
        if (rows++ == 0) first_line = last_line;
        if (time) times.add(checked.time(), cells[*time], last_line);
        std::string stamp;
        for (const std::size_t place : clock_places) stamp.append(cell_at(cells, place)) += ' ';
        clock.add(stamp, last_line);
        if (text.segments > 1 && rows % text.segment_rows == 0) times.finish(array);
      }
    } catch (const InputError&) {
      if (!holds_a_record(rows, wanted.size(), runs_down)) throw;
      array.damage = "has a bad row after line " + number_text(last_line) + "; correct it";
    }
    clock.finish(array);
    if (time && (text.segments > 1 || array.time_step == 0))
      array.time_unit = text.columns[*time].unit;
    times.finish(array);
    checked.numbers().check_commas(text.table.separator);
    array.note = first_line == last_line
                     ? "line " + number_text(first_line)
                     : "lines " + number_text(first_line) + " to " + number_text(last_line);
    if (const u64 empty = text.rows - array.shape.samples()) {
      array.note += "; left out " + counted(empty, "empty row") + " at the start or the end";
    }
    return array;
  }

  // Rigol numbers its rows, and gives the times under "Start" and "Increment" in the header.
  void apply_stated_times(StoredArray& array) const {
    if (text_->table.titles.size() != 2) return;
    const Cells names = text_->title_cells(text_->table.titles[0].text);
    const Cells values = text_->title_cells(text_->table.titles[1].text);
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
    array.unit = text_->columns[column].unit;
    array.note = " from column " + text_->label(column) + ", " + array.note;
    if (text_->segments == 1) {
      array.note.insert(0, number_text(array.shape.samples()) + " samples");
      return array;
    }
    array.shape = {{text_->segment_rows}};
    array.count = text_->segments;
    array.note.insert(
        0, counted(text_->segments, "segment") + " of " + counted(text_->segment_rows, "sample"));
    if (text_->triggers.size() == text_->segments) {
      array.tag_of = [tags = text_->triggers](u64 index, std::span<const u8>) {
        return tags[index];
      };
      array.tag_meaning = trigger_tag_meaning;
    }
    return array;
  }

  StoredArray read_table(u32 axis) const {
    if (axis == 0 && text_->signals.size() == 1) return read_signal(text_->signals[0]);
    if (axis == 0 && text_->segments > 1)
      text_->file.refuse("has segments; leave out `axis`, and set `channel`");
    const ColumnPlaces wanted = axis == 0 ? text_->signals : text_->columns_of_a_row();
    StoredArray array = read_columns(wanted, axis == 0);
    if (axis == 1 && text_->rows == 1) {
      array.shape = {{wanted.size()}};
      array.note.insert(0, number_text(wanted.size()) + " samples from ");
      return array;
    }
    array.shape.extents.push_back(wanted.size());
    array.note.insert(
        0, "columns " + text_->label(wanted[0]) + " to " + text_->label(wanted.back()) + ", ");
    return array;
  }

  std::shared_ptr<const ExportColumns> text_;
  bool is_parameter_;
  Extents shape_;
};

}  // namespace

FileContents read_text(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  const RecordKind kind = request.record_kind;
  if ((kind == RecordKind::frames || kind == RecordKind::whole) && !settings.picks_a_channel()) {
    return single_part(read_text_table(file, request, settings.first_row));
  }
  return ExportReader(file, settings, kind).contents(settings.picks_a_channel());
}

}  // namespace headrace::detail
