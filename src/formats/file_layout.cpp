// The rules that divide a file's arrays into records, and the layout of a raw file.
#include "formats/file_layout.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "formats/file_choice.hpp"
#include "formats/file_formats.hpp"

namespace headrace::detail {
namespace {

// The shape of a record where the user has given no `shape`.
Extents default_record_shape(const InputFile& file, const StoredArray& stored,
                             RecordKind record_kind) {
  const Extents& array = stored.shape;
  const std::vector<u64>& axes = array.extents;
  if (record_kind == RecordKind::whole || stored.is_one_record || axes.size() <= 1) return array;
  if (record_kind != RecordKind::frames) return {{axes.begin() + 1, axes.end()}};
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

// The first record of an array in Fortran order ends near the end of its bytes. So a decoder's are
// copied to a file, and a pipe's are held whole.
void prepare_fortran_order(InputFile& file, StoredArray& array) {
  const auto is_long = [](u64 length) { return length > 1; };
  array.fortran_order &= std::ranges::count_if(array.shape.extents, is_long) > 1;
  if (!array.fortran_order) return;
  if (array.decoder) {
    file.continue_with_copy([&] { return array.decoder->next(); });
    array.decoder = nullptr;
    array.other_file = nullptr;
    array.start = 0;
  } else if (!file.remaining() &&
             array.shape.samples() > InputFile::max_piped_bytes / size_of(array.dtype)) {
    file.refuse("holds " + array.shape.text() +
                " samples in Fortran order, past the limit of 4 GiB for a pipe; give it as a "
                "file, or save it in C order");
  }
}

FileLayout layout_from_header(InputFile& file, const FileFormat& format,
                              const FileSettings& settings, const ReadRequest& request) {
  const u64 header_at = format.seeks || !file.remaining() ? 0 : file.position();
  StoredArray array =
      choose_part(file, read_contents(file, format, settings, request), settings, request);
  if (settings.dtype && *settings.dtype != array.dtype) {
    file.refuse(std::string("is ") + format.name + " of " + std::string(name_of(array.dtype)) +
                ", not " + std::string(name_of(*settings.dtype)) + "; leave out `dtype`");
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
  prepare_fortran_order(file, array);
  return {std::move(array), record, stated_records, false, header_at};
}

void skip_offset(InputFile& file, u64 offset) {
  if (offset <= file.remaining().value_or(offset) && file.skip(offset) == offset) return;
  if (file.interrupted()) return;
  file.refuse("ends before the `offset` of " + std::to_string(offset) +
              " bytes; give a smaller one");
}

FileLayout raw_layout(InputFile& file, const FileSettings& settings, RecordKind record_kind) {
  if (!settings.dtype) refuse_unknown(file, record_kind);
  if (settings.picks_a_part()) {
    file.refuse(
        "is read as raw, so it is not text and has no parts; leave out `dataset`, `channel`, "
        "`axis`, `column` and `hdu`");
  }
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
  const u64 size = size_of(layout.array.dtype);
  if (*bytes == 0 || *bytes % size != 0) {
    file.refuse("has " + std::to_string(*bytes) + " bytes of samples, which make no record of " +
                std::string(name_of(layout.array.dtype)) + "; check `dtype` and `offset`");
  }
  layout.record = layout.array.shape = {{*bytes / size}};
  return layout;
}

}  // namespace

FileLayout read_layout(InputFile& file, const FileSettings& settings, const ReadRequest& request) {
  const FileFormat* format = format_of(file, settings);
  FileLayout layout = format != nullptr ? layout_from_header(file, *format, settings, request)
                                        : raw_layout(file, settings, request.record_kind);
  StoredArray& array = layout.array;
  const InputFile& holder = array.other_file ? *array.other_file : file;
  if (!array.start && !array.decoder && holder.remaining()) array.start = holder.position();
  return layout;
}

FileLayout stated_layout(const FileSettings& settings) {
  return {.array = {.dtype = *settings.dtype,
                    .big_endian = settings.big_endian,
                    .shape = settings.shape,
                    .count = std::nullopt,
                    .header_bytes = settings.record_header},
          .record = settings.shape,
          .is_raw = true};
}

void begin_raw_pipe(InputFile& file, u64 offset) {
  FileSettings raw;
  raw.dtype = Dtype::uint8;  // any type rules text out
  raw.offset = offset;
  if (const FileFormat* format = format_of(file, raw)) {
    file.refuse(std::string("is ") + format->name +
                (format->advice != nullptr ? std::string(", which is not read; ") + format->advice
                                           : ", which knows its layout; leave out `dtype`"));
  }
  skip_offset(file, offset);
}

}  // namespace headrace::detail
