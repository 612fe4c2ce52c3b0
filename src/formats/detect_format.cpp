// The table of file formats, and the rules that divide a file's array into records.
#include "formats/detect_format.hpp"

#include <algorithm>
#include <array>
#include <string>

#include "formats/image_libraries.hpp"
#include "formats/instrument_text.hpp"
#include "formats/npy.hpp"
#include "formats/pgm.hpp"
#include "formats/recording_reader.hpp"
#include "formats/text_table.hpp"

namespace headrace::detail {
namespace {

using namespace std::string_view_literals;

bool is_named_as_text(const std::string& name) {
  const std::string path = in_lower_case(name);
  return path.ends_with(".csv") || path.ends_with(".tsv") || path.ends_with(".txt");
}

// A table may have any name, or come through a pipe.
bool is_text(InputFile& file, const FileSettings& settings) {
  if (is_named_as_text(settings.path)) return true;
  if (settings.dtype || file.peek(1).empty()) return false;
  return std::ranges::none_of(file.peek(4096), [](unsigned char c) { return c < '\t'; });
}

StoredArray read_text(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  if (request.record_kind == RecordKind::rows || !settings.column.empty()) {
    return read_instrument_text(file, settings.column);
  }
  return read_text_table(file, request.columns, request.is_list);
}

bool is_fits(InputFile& file) { return file.starts_with("SIMPLE  ="); }

// In either byte order, classic or BigTIFF.
bool is_tiff(InputFile& file) {
  return file.starts_with("II*\0"sv) || file.starts_with("MM\0*"sv) ||
         file.starts_with("II+\0\x08\0"sv) || file.starts_with("MM\0+\0\x08"sv);
}

// A user who gives `dtype` and `offset` knows the header, and wants the raw bytes after it.
template <bool (*has_magic)(InputFile&)>
bool is_image(InputFile& file, const FileSettings& settings) {
  return !(settings.dtype && settings.offset != 0) && has_magic(file);
}

[[noreturn]] void refuse_missing_library(const InputFile& file, const std::string& format,
                                         const std::string& library) {
  file.refuse("is a " + format +
              " file, which this build cannot read; save it as .npy, or install " + library +
              ", build with HEADRACE_" + format + "=ON and link headrace::images");
}

StoredArray read_fits(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  if (open_fits == nullptr) refuse_missing_library(file, "FITS", "cfitsio");
  return open_fits(file, settings.hdu, request.shows_note);
}

StoredArray read_tiff(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  if (open_tiff == nullptr) refuse_missing_library(file, "TIFF", "libtiff");
  return open_tiff(file);
}

// A self-describing format. `read` returns a decoder, or leaves the file at the array's first byte.
// To do that it may decode the whole file and call `InputFile::continue_with`.
struct FileFormat {
  const char* name;
  bool (*matches)(InputFile& file, const FileSettings& settings);
  StoredArray (*read)(InputFile& file, const FileSettings& settings, const ReadRequest& request);
};

// The first that matches is taken. Any other file is raw.
constexpr std::array formats{
    FileFormat{"a .npy file", [](InputFile& file, const FileSettings&) { return is_npy(file); },
               [](InputFile& file, const FileSettings&, const ReadRequest&) {
                 return read_npy_header(file);
               }},
    FileFormat{"a recording",
               [](InputFile& file, const FileSettings&) { return is_recording(file); },
               [](InputFile& file, const FileSettings&, const ReadRequest&) {
                 return open_recording(file);
               }},
    FileFormat{"a FITS file", is_image<is_fits>, read_fits},
    FileFormat{"a TIFF file", is_image<is_tiff>, read_tiff},
    FileFormat{
        "a Netpbm file", is_image<is_netpbm>,
        [](InputFile& file, const FileSettings&, const ReadRequest&) { return open_pgm(file); }},
    FileFormat{"text", is_text, read_text},
};

// Null for a raw file.
const FileFormat* format_of(InputFile& file, const FileSettings& settings) {
  const auto found = std::ranges::find_if(
      formats, [&](const FileFormat& format) { return format.matches(file, settings); });
  return found == formats.end() ? nullptr : &*found;
}

// The shape of a record where the user has given no `shape`.
Extents default_record_shape(const InputFile& file, const StoredArray& stored,
                             RecordKind record_kind) {
  const Extents& array = stored.shape;
  const std::vector<u64>& axes = array.extents;
  if (record_kind == RecordKind::whole || stored.is_one_record || axes.size() <= 1) return array;
  if (record_kind == RecordKind::rows) return {{axes.begin() + 1, axes.end()}};
  Extents frame{{axes.end() - 2, axes.end()}};
  constexpr u64 most_colours = 4;
  constexpr u64 least_picture = 32;
  if (axes.size() > 2 && axes.back() <= most_colours && frame.extents[0] >= least_picture) {
    file.refuse("holds " + array.text() +
                " samples, like a picture with colours; save one colour, or set `shape` to " +
                frame.text() + " if these are frames");
  }
  return frame;
}

// `shape` may stack frames or flatten them. Any other reshaping would scramble their pixels.
void check_frames(const InputFile& file, const Extents& array, const Extents& frame) {
  const std::vector<u64>& axes = array.extents;
  if (frame.extents.size() < 2 || axes.size() < 2) return;
  const u64 rows = frame.extents.end()[-2];
  const u64 columns = frame.extents.back();
  if (axes.back() == columns || axes.back() % (rows * columns) == 0) return;
  file.refuse("holds " + array.text() + " samples, which are not frames of " + number_text(rows) +
              " rows and " + number_text(columns) +
              " columns; give `shape` as ROWSxCOLUMNS, or leave it out");
}

FileLayout layout_from_header(InputFile& file, const FileFormat& format,
                              const FileSettings& settings, const ReadRequest& request) {
  const std::string is = std::string("is ") + format.name;
  if (settings.offset != 0 || settings.record_header != 0 || settings.big_endian) {
    file.refuse(is +
                ", which knows its layout; leave out `offset`, `record_header` and `big_endian`");
  }
  const StoredArray array = format.read(file, settings, request);
  if (settings.dtype && *settings.dtype != array.dtype) {
    file.refuse(is + " of " + std::string(name_of(array.dtype)) + ", not " +
                std::string(name_of(*settings.dtype)) + "; leave out `dtype`");
  }
  const Extents record = settings.shape.extents.empty()
                             ? default_record_shape(file, array, request.record_kind)
                             : settings.shape;
  if (record.samples() == 0) file.refuse("holds no samples: its shape is " + array.shape.text());
  check_frames(file, array.shape, record);
  if (array.shape.samples() % record.samples() != 0) {
    file.refuse("holds " + array.shape.text() + " samples, which do not divide into records of " +
                record.text() + "; correct `shape`");
  }
  std::optional<u64> stated_records;
  if (array.count) stated_records = *array.count * (array.shape.samples() / record.samples());
  return {.dtype = array.dtype,
          .big_endian = array.big_endian,
          .record = record,
          .stated_records = stated_records,
          .fortran_array = array.fortran_order ? array.shape : Extents{},
          .decoder = array.decoder,
          .note = array.note,
          .full_scale = array.full_scale};
}

void skip_offset(InputFile& file, u64 offset) {
  if (offset <= file.remaining().value_or(offset) && file.skip(offset) == offset) return;
  if (file.interrupted()) return;
  file.refuse("ends before the `offset` of " + std::to_string(offset) +
              " bytes; give a smaller one");
}

[[noreturn]] void refuse_unknown(InputFile& file, RecordKind record_kind) {
  if (file.peek(1).empty()) file.refuse("is empty; give a .npy file or raw samples");
  if (file.peek(4) == "PK\3\4") {
    file.refuse(
        "is a zip archive, such as .npz or .xlsx; unzip it and give one of its .npy files, or "
        "save it as CSV");
  }
  if (file.starts_with("\x1F\x8B"))
    file.refuse("is compressed with gzip; unpack it, or pipe it from zcat");
  if (file.starts_with("\x89PNG") || file.starts_with("\xFF\xD8\xFF")) {
    file.refuse("is a PNG or JPEG picture; save one colour of it as TIFF, PGM or .npy");
  }
  file.refuse(
      std::string("is neither .npy, FITS, TIFF, PGM nor UTF-8 text; ") +
      (record_kind == RecordKind::whole
           ? "save it as one, or in a pipeline file give a raw one as { path, dtype, shape }"
           : "for raw binary samples, set `dtype` and `shape`"));
}

FileLayout raw_layout(InputFile& file, const FileSettings& settings, RecordKind record_kind) {
  if (!settings.dtype) refuse_unknown(file, record_kind);
  skip_offset(file, settings.offset);
  FileLayout layout = stated_layout(settings);
  if (!layout.record.extents.empty()) return layout;
  if (record_kind == RecordKind::frames) {
    file.refuse("does not tell a frame's size; set `shape` to ROWSxCOLUMNS, such as 480x640");
  }

  const std::optional<u64> bytes = file.remaining();
  if (!bytes || settings.record_header != 0) {
    file.refuse("does not tell a record's length; set `shape` to the samples in one");
  }
  const u64 size = size_of(layout.dtype);
  if (*bytes == 0 || *bytes % size != 0) {
    file.refuse("has " + std::to_string(*bytes) + " bytes of samples, which make no record of " +
                std::string(name_of(layout.dtype)) + "; check `dtype` and `offset`");
  }
  layout.record.extents = {*bytes / size};
  return layout;
}

}  // namespace

FileLayout read_layout(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  const FileFormat* format = format_of(file, settings);
  const auto read = format != nullptr ? format->read : nullptr;
  if (!settings.column.empty() && read != read_text) file.refuse("is not text; leave out `column`");
  if (!settings.hdu.empty() && read != read_fits) file.refuse("is not FITS; leave out `hdu`");
  if (format != nullptr) return layout_from_header(file, *format, settings, request);
  return raw_layout(file, settings, request.record_kind);
}

FileLayout stated_layout(const FileSettings& settings) {
  return {*settings.dtype, settings.big_endian, settings.shape, settings.record_header, {}, {}};
}

void begin_raw_pipe(InputFile& file, u64 offset) {
  FileSettings raw;
  raw.dtype = Dtype::uint8;  // any type rules text out
  raw.offset = offset;
  if (const FileFormat* format = format_of(file, raw)) {
    file.refuse(std::string("is ") + format->name + ", which knows its layout; leave out `dtype`");
  }
  skip_offset(file, offset);
}

}  // namespace headrace::detail
