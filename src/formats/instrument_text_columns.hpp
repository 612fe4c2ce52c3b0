// What the columns of an instrument's text export are: times, signals or settings, and in how many
// segments.
#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "formats/file_settings.hpp"
#include "formats/instrument_text_rows.hpp"

namespace headrace::detail {

struct TraceColumn {
  void add(std::string_view cell, u64 row);

  // As time does in each segment of a capture. The last may be cut off.
  bool starts_again() const {
    return restarts != 0 && is_periodic && numbers <= (restarts + 1) * period && least_step >= 0;
  }
  // Times that were rounded may repeat.
  bool rises() const { return restarts == 0 && least_step >= 0 && last > first; }
  bool has_even_steps() const { return greatest_step < 1.5 * least_step; }
  bool rises_evenly() const { return rises() && has_even_steps(); }

  std::string name;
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

class ExportColumns {
 public:
  // Reads the file through. Throws `InputError`.
  ExportColumns(InputFile& file, FirstRow first_row);
  ExportColumns(const ExportColumns&) = delete;
  ExportColumns& operator=(const ExportColumns&) = delete;

  Cells title_cells(std::string_view title) const;
  // Its number from 1 and its name, for a message.
  std::string label(std::size_t column) const;
  // An index may stand beside the time.
  std::optional<std::size_t> time_column() const;
  // The columns that may spell a date and a time of day between them.
  ColumnPlaces clock_columns() const;
  // Those that hold samples if each row is a record.
  ColumnPlaces columns_of_a_row() const;

  const InputFile& file;
  SampleRows table;
  u64 rows = 0;
  std::vector<TraceColumn> columns;
  ColumnPlaces times;
  ColumnPlaces signals;
  std::size_t width = 0;  // up to the last of either
  u64 segments = 1;
  u64 segment_rows = 0;
  std::vector<u64> triggers;

 private:
  void scan_columns();
  void check_last_title() const;
  void check_numbered_row() const;
  void name_columns();
  bool is_time(std::size_t place) const;
  void classify();
  void find_segments();

  bool may_be_one_column_ = true;
};

}  // namespace headrace::detail
