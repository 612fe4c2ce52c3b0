// The rules that divide a file's arrays into records, and the layout of a raw file.
#include "formats/file_layout.hpp"

#include <algorithm>
#include <string>
#include <utility>

#include "formats/file_choice.hpp"
#include "formats/file_formats.hpp"
#include "formats/fortran_array.hpp"

namespace headrace::detail {
namespace {

// A picture has its colours along the last axis. From MATLAB they come as three pages.
void check_not_coloured(const InputFile& file, const StoredArray& stored, const Extents& frame) {
  constexpr u64 most_colours = 4;
  constexpr u64 least_picture = 32;
  const std::vector<u64>& axes = stored.shape.extents;
  const bool has_three_pages = stored.fortran_block.extents == frame.extents &&
                               stored.interleaving.ways == 1 && axes.size() == 3 && axes[0] == 3;
  if (axes.size() > 2 && (axes.back() <= most_colours || has_three_pages) &&
      frame.extents[0] >= least_picture) {
    file.refuse("holds " + stored.shape.text() +
                " samples, like a picture with colours; save one colour, or set `shape` to " +
                frame.text() + " if these are frames");
  }
}

// An axis more than a series of records needs may hold channels, which must not alternate.
void check_no_channels(const InputFile& file, const StoredArray& stored,
                       const FileSettings& settings, RecordKind record_kind) {
  const std::vector<u64>& axes = stored.shape.extents;
  const std::optional<std::size_t> axis = channel_axis(stored, settings.axis, record_kind);
  if (axes.size() < 3 || !axis || axes[*axis] < 2) return;
  const bool has_frames = record_kind == RecordKind::frames;
  if (has_frames && Extents{{axes.begin(), axes.begin() + std::ptrdiff_t(*axis)}}.samples() < 2)
    return;
  const Extents record{{axes.end() - (has_frames || *axis + 1 == axes.size() ? 2 : 1), axes.end()}};
  const std::string pick =
      "`channel` to one of the " + number_text(axes[*axis]) + ", counted from 0, or ";
  file.refuse("is ambiguous: it holds " + stored.shape.text() +
              " samples, and may have channels along axis " + number_text(*axis) + "; set " +
              (settings.picks_a_channel() ? "" : pick) + "`shape` to " + record.text() +
              " to read them all");
}

// The shape of a record where the user has given no `shape`.
Extents default_record_shape(const InputFile& file, const StoredArray& stored,
                             const FileSettings& settings, RecordKind record_kind) {
  const std::vector<u64>& axes = stored.shape.extents;
  if (record_kind == RecordKind::whole || stored.is_one_record || axes.size() <= 1)
    return stored.shape;
  const bool has_frames = record_kind == RecordKind::frames;
  Extents record{{has_frames ? axes.end() - 2 : axes.begin() + 1, axes.end()}};
  if (has_frames) check_not_coloured(file, stored, record);
  if (has_frames || record_kind == RecordKind::traces)
    check_no_channels(file, stored, settings, record_kind);
  return record;
}

// One long stream may end anywhere. In any other array, samples that are left over show a wrong
// `shape`.
void check_left_over(const InputFile& file, StoredArray& array, const Extents& record,
                     const ReadRequest& request) {
  const u64 left_over = array.shape.samples() % record.samples();
  if (left_over == 0) return;
  const bool is_stream = array.count == 1 && array.shape.extents.size() == 1 &&
                         record.extents.size() == 1 && left_over != array.shape.samples();
  if (!is_stream || !request.shows_note || request.record_kind == RecordKind::whole) {
    file.refuse("holds " + array.shape.text() + " samples, which do not divide into records of " +
                record.text() + "; correct `shape`");
  }
  add_note(array, "left out the last " + counted(left_over, "sample") + " of " +
                      array.shape.text() + ", too few for a record of " + record.text());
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

// The first record of an array in Fortran order ends near the end of its bytes. So a pipe's are
// copied to a file, and a decoder's too unless its blocks are small.
void prepare_fortran_order(InputFile& file, StoredArray& array) {
  const auto is_long = [](u64 length) { return length > 1; };
  if (array.fortran_block.extents.empty()) array.fortran_block = array.shape;
  array.fortran_order &= std::ranges::count_if(array.fortran_block.extents, is_long) > 1;
  if (!array.fortran_order) return;
  if (array.decoder) {
    if (auto turned =
            transposing_decoder({file, array.decoder}, array.fortran_block, size_of(array.dtype))) {
      array.decoder = std::move(turned);
      array.fortran_order = false;
      return;
    }
    file.continue_with_copy([&] { return array.decoder->next({}); });
    array.decoder = nullptr;
    array.other_file = nullptr;
    array.start = 0;
  } else if (!file.remaining()) {
    if (array.shape.samples() > InputFile::max_piped_bytes / size_of(array.dtype)) {
      file.refuse("holds " + array.shape.text() +
                  " samples in Fortran order, past the limit of 4 GiB for a pipe; give it as a "
                  "file, or save it in C order");
    }
    file.make_seekable();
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
                             ? default_record_shape(file, array, settings, request.record_kind)
                             : settings.shape;
  if (record.samples() == 0) file.refuse("holds no samples: its shape is " + array.shape.text());
  check_frames(file, array.shape, record);
  check_left_over(file, array, record, request);
  add_note(array, guess_notice(format, settings));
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
  const auto read = [&] { return layout_from_header(file, *format, settings, request); };
  FileLayout layout = format != nullptr ? naming_guess(file, *format, settings, read)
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
