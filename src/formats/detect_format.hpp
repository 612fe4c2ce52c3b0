// Detects a file's format, and how its records are laid out. Sources and array parameters both use
// this, so a format that is added to `formats` in detect_format.cpp serves them all.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <optional>

#include "base/input_file.hpp"
#include "base/setting_syntax.hpp"
#include "formats/file_layout.hpp"

namespace headrace::detail {

// The settings with which a user describes an input file.
struct FileSettings {
  Path path;
  std::optional<Dtype> dtype;
  bool big_endian = false;
  Extents shape;
  u64 offset = 0;
  u32 record_header = 0;
  std::string column;
  std::string hdu;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(path, {"path", "The file, or - for standard input"});
    declare(dtype,
            {"dtype", "Raw input: the type as in NumPy, such as int16, float32 or complex64"});
    declare(big_endian, {"big_endian", "Raw input: the most significant byte comes first"});
    declare(shape, {"shape", "Samples in a record, or a frame's height x width, as in NumPy"});
    declare(offset, {"offset", "Raw input: what to skip at the start", "bytes"});
    declare(record_header,
            {"record_header", "Raw input: what to skip before each record", "bytes"});
    declare(column, {"column", "Text input: the signal's column, by name or counted from 1"});
    declare(hdu, {"hdu", "FITS input: the extension, as NAME or NAME,VERSION, or counted from 0"});
  }
};

// Which part of a file's array makes one record, unless `shape` is set.
enum class RecordKind : u8 {
  rows,    // all but the first axis
  frames,  // the last two axes
  whole,   // the whole array, as a parameter's value
};

// What the caller wants from the file.
struct ReadRequest {
  RecordKind record_kind;
  const char* columns = "";  // these two as in `Parameter`
  bool is_list = false;
  // The caller shows `FileLayout::note`. Otherwise a reader must not choose among a file's images.
  bool shows_note = false;
};

// Detects the format, and reads up to the first record. Throws `InputError`.
FileLayout read_layout(InputFile& file, const FileSettings& settings, const ReadRequest& request);

// `read_layout` in two steps, for a raw pipe that is not to be read yet. The first takes the layout
// from the settings alone, and the second later checks the pipe's start and skips `offset`.
FileLayout stated_layout(const FileSettings& settings);
void begin_raw_pipe(InputFile& file, u64 offset);

}  // namespace headrace::detail
