// What a user says about an input file, and what the code that reads it wants from it.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <optional>
#include <string>

#include "base/setting_syntax.hpp"

namespace headrace::detail {

enum class SampleAxis : u8 { automatic, down, along };
enum class FirstRow : u8 { automatic, header, samples };

struct FileSettings {
  Path path;
  std::string dataset;
  std::string channel;
  SampleAxis axis = SampleAxis::automatic;
  Extents shape;
  std::string column;
  FirstRow first_row = FirstRow::automatic;
  bool uneven = false;
  std::string hdu;
  std::optional<Dtype> dtype;
  bool big_endian = false;
  u64 offset = 0;
  u32 record_header = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(path, {"path", "The file, or - for standard input"});
    declare(dataset, {"dataset", "Which of the file's datasets, by name or counted from 0"});
    declare(channel, {"channel", "Which channel, by name or counted from 0"});
    declare(axis, {"axis", "Samples run down a table's columns (0) or along its rows (1)", "",
                   "auto|0|1"});
    declare(shape, {"shape", "Samples in a record, or a frame's height x width, as in NumPy"});
    declare(column, {"column", "Text input: the signal's column, by name or counted from 1"});
    declare(first_row, {"first_row", "Text input: what a first row such as 0,1,2 is", "",
                        "auto|header|samples"});
    declare(uneven, {"uneven", "Count in samples, although their times are not evenly spaced"});
    declare(hdu, {"hdu", "FITS input: the extension, as NAME or NAME,VERSION, or counted from 0"});
    declare(dtype,
            {"dtype", "Raw input: the type as in NumPy, such as int16, float32 or complex64"});
    declare(big_endian, {"big_endian", "Raw input: the most significant byte comes first"});
    declare(offset, {"offset", "Raw input: what to skip at the start", "bytes"});
    declare(record_header,
            {"record_header", "Raw input: what to skip before each record", "bytes"});
  }

  bool picks_a_channel() const { return !channel.empty() || !column.empty(); }
  bool picks_a_part() const {
    return picks_a_channel() || !dataset.empty() || !hdu.empty() || axis != SampleAxis::automatic;
  }
};

// Which part of a file's array makes one record, unless `shape` is set.
enum class RecordKind : u8 {
  rows,     // all but the first axis
  traces,   // the same, unless the rows are so short that the columns may be meant
  signals,  // as `traces` in a table, and as `rows` in an array of more axes
  frames,   // the last two axes
  whole,    // the whole array, as a parameter's value
};

struct ReadRequest {
  RecordKind record_kind;
  const char* columns = "";  // these two as in `Parameter`
  bool is_list = false;
  // The caller shows `StoredArray::note`. Otherwise no dataset is taken by default.
  bool shows_note = false;
};

}  // namespace headrace::detail
