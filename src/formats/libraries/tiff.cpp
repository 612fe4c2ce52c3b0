// TIFF pictures and stacks, a strip or a row of tiles at a time.
#include <algorithm>
#include <array>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "base/copy_pool.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/tiff_file.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

// Reading a directory takes as long as a small frame does, so plain pixels are read without it.
struct TiffFrame {
  // Of its pixels if they are plain, or else of its directory. A frame that cannot be reached has
  // 0, and is an error once those before it have been given.
  u64 offset = 0;
  bool is_plain = false;
};

// The frames of one channel at one position.
struct TiffPart {
  PagePlace place;
  TiffLayout layout;  // of the first frame, and of all that are plain
  std::vector<TiffFrame> frames = {};
};

// By position, and then by channel.
std::map<std::pair<u64, u64>, TiffPart> list_tiff_parts(InputFile& file, bool guesses_channels) {
  std::map<std::pair<u64, u64>, TiffPart> parts;
  TiffFile tiff(file);
  TiffStack stack(file, guesses_channels);
  const auto add = [&](const PagePlace& place, const TiffLayout& layout, u64 plain_offset) {
    TiffPart& part =
        parts.try_emplace({place.position, place.channel}, TiffPart{place, layout}).first->second;
    check_alike(file, part.layout.picture, layout.picture, part.frames.size());
    const bool is_plain = plain_offset != 0 && layout == part.layout;
    part.frames.push_back({is_plain ? plain_offset : tiff.directory(), is_plain});
  };
  if (tiff.is_last_page() && tiff.hides_frames()) {
    file.refuse("is a stack with only one page for all its frames; save a page for each");
  }
  // Past 4 GiB, ImageJ describes only the first frame, and the others follow its pixels.
  const u64 images = tiff.is_last_page() ? tiff.imagej().count("images") : 0;
  const TiffLayout first = images > 1 ? tiff.layout() : TiffLayout{};
  u64 offset = images > 1 && !first.is_tiled && !first.is_packed() ? tiff.plain_offset(first) : 0;
  bool is_cut_off = false;
  if (offset != 0) {
    for (u64 i = 0; i < images && !is_cut_off; ++i, offset += first.picture.bytes()) {
      add(stack.place_next(i == 0 ? tiff.texts() : PageTexts{}).value_or(PagePlace{}), first,
          offset);
      is_cut_off = offset > tiff.size();
    }
  } else {
    do {
      if (!tiff.is_preview()) {
        const PageTexts texts = tiff.texts();
        is_cut_off = stack.is_damaged(texts);
        if (is_cut_off) break;
        if (const std::optional<PagePlace> place = stack.place_next(texts)) {
          const TiffLayout layout = tiff.layout();
          add(*place, layout, tiff.plain_offset(layout));
        }
      }
      is_cut_off = !tiff.is_last_page();
    } while (is_cut_off && tiff.go_to_next_page());
  }
  if (parts.empty()) file.refuse("holds only previews; save the picture at its full size");
  for (auto& [key, part] : parts) {
    if (is_cut_off) part.frames.emplace_back();
  }
  return parts;
}

// `from` may be read past its end, as for any `NumberConversion`.
void unpack_row(const u8* from, u8* to, u64 pixels, u32 bits) {
  const NumberConversion eights = from_packed(bits);
  eights.convert(from, to, pixels / 8);
  std::array<u8, 8 * sizeof(u16)> last{};
  eights.convert(from + pixels / 8 * eights.from_bytes, last.data(), 1);
  std::memcpy(to + pixels / 8 * eights.to_bytes, last.data(), pixels % 8 * sizeof(u16));
}

class TiffDecoder : public Decoder, public std::enable_shared_from_this<TiffDecoder> {
 public:
  TiffDecoder(InputFile& file, TiffPart part) : file_(file), tiff_(file), part_(std::move(part)) {}

  StoredArray open() {
    go_to_frame();
    const Picture& picture = layout_.picture;
    if (!is_plain_ && !tiff_.is_compressed() &&
        picture.rows * picture.columns * layout_.bits / 8 > tiff_.size() && !tiff_.is_sparse()) {
      tiff_.refuse_damaged();
    }
    // Reading the first band now refuses, before the run, a header that claims data that the file
    // lacks.
    first_ = next({});
    StoredArray array = pictures(picture, part_.frames.size(), shared_from_this());
    array.is_cut_off = part_.frames.back().offset == 0;
    if (layout_.is_packed()) array.full_scale = (1U << layout_.bits) - 1;
    return calibrated(file_, tiff_.imagej(), array);
  }

  std::span<const u8> next(std::span<u8> room) override {
    if (!first_.empty()) return std::exchange(first_, {});
    const Picture& picture = layout_.picture;
    if (row_ == picture.rows) {
      if (++frame_ >= part_.frames.size()) return {};
      go_to_frame();
    }
    const bool is_direct = is_plain_ && !(layout_.is_tiled && layout_.is_packed());
    const u64 step = is_direct
                         ? std::max<u64>(PieceMemory::bytes_for(room) / picture.row_bytes(), 1)
                         : layout_.piece.rows;
    const u64 rows = std::min(step, picture.rows - row_);
    const std::span<u8> band = band_.place(room, rows * picture.row_bytes());
    if (!layout_.is_tiled) {
      read_piece(band.data(), rows, rows);
    } else if (is_direct) {
      read_plain_tiles(band, rows);
    } else {
      read_tiles(band.data(), rows);
    }
    row_ += rows;
    return band;
  }

 private:
  void go_to_frame() {
    row_ = piece_ = 0;
    tiff_.start_frame(frame_);
    offset_ = part_.frames[frame_].offset;
    is_plain_ = part_.frames[frame_].is_plain;
    if (!is_plain_ && (offset_ == 0 || !tiff_.go_to(offset_))) tiff_.refuse_damaged();
    layout_ = is_plain_ ? part_.layout : tiff_.layout();
    check_alike(file_, part_.layout.picture, layout_.picture, frame_);
    check_size(file_, layout_.piece);
    if (layout_.bits == part_.layout.bits) return;
    file_.refuse("starts with pixels of " + number_text(part_.layout.bits) + " bits, but frame " +
                 number_text(frame_) + " has others; save frames of one size and type");
  }

  // Reads the first `rows` of the next strip or tile, which has `stored_rows`.
  void read_piece(u8* to, u64 stored_rows, u64 rows) {
    const u64 row_bytes = layout_.stored_row_bytes();
    const u64 bytes = stored_rows * row_bytes;
    const bool unpacks = layout_.is_packed();
    // Rows that end with a whole group of pixels are like one long row.
    if (is_plain_ && unpacks && layout_.piece.columns % 8 == 0) {
      const u64 groups = bytes / layout_.bits;
      if (read_converted(file_, offset_, to, groups, from_packed(layout_.bits)) != groups)
        tiff_.refuse_damaged();
      offset_ += bytes;
      return;
    }
    u8* stored = unpacks ? stored_.place({}, bytes + conversion_overrun).data() : to;
    if (is_plain_) {
      if (file_.read_at(offset_, stored, bytes) != bytes) tiff_.refuse_damaged();
      offset_ += bytes;
      if (tiff_.is_big_endian() && !unpacks) reverse_bytes({to, bytes}, layout_.piece.dtype);
    } else {
      tiff_.read_piece(piece_++, {stored, bytes}, rows * row_bytes);
    }
    for (u64 y = 0; unpacks && y < rows; ++y) {
      unpack_row(stored + y * row_bytes, to + y * layout_.piece.row_bytes(), layout_.piece.columns,
                 layout_.bits);
    }
  }

  // Copies rows of the tile that is `across` from the left. Tiles at the right and bottom edges
  // reach past the picture.
  void place_tile(u8* band, const u8* pixels, u64 across, u64 rows) const {
    const u64 row_bytes = layout_.picture.row_bytes();
    const u64 stride = layout_.piece.row_bytes();
    const u64 bytes = std::min(stride, row_bytes - across * stride);
    for (u64 y = 0; y < rows; ++y)
      std::memcpy(band + y * row_bytes + across * stride, pixels + y * stride, bytes);
  }

  u64 tiles_across() const { return divide_up(layout_.picture.columns, layout_.piece.columns); }

  void read_tiles(u8* band, u64 rows) {
    u8* pixels = tile_.place({}, layout_.piece.bytes()).data();
    for (u64 across = 0; across < tiles_across(); ++across) {
      read_piece(pixels, layout_.piece.rows, rows);
      place_tile(band, pixels, across, rows);
    }
  }

  // Threads share the band, in parts of a few rows of one tile.
  void read_plain_tiles(std::span<u8> band, u64 rows) const {
    const Picture& tile = layout_.piece;
    const u64 part_rows = std::max<u64>(copy_tuning::least_piece_bytes / tile.row_bytes(), 1);
    const auto read_part = [&](u64 part) {
      thread_local std::vector<u8> pixels;
      const u64 across = part % tiles_across();
      const u64 top = row_ + part / tiles_across() * part_rows;
      const u64 end = std::min(top + part_rows, row_ + rows);
      for (u64 y = top, count = 0; y < end; y += count) {
        count = std::min(end - y, tile.rows - y % tile.rows);
        pixels.resize(count * tile.row_bytes());
        const u64 place = (y / tile.rows * tiles_across() + across) * tile.rows + y % tile.rows;
        if (file_.read_at(offset_ + place * tile.row_bytes(), pixels.data(), pixels.size()) !=
            pixels.size())
          return false;
        place_tile(&band[(y - row_) * layout_.picture.row_bytes()], pixels.data(), across, count);
      }
      return true;
    };
    if (!all_in_parallel(divide_up(rows, part_rows) * tiles_across(),
                         std::min(rows, part_rows) * tile.row_bytes(), read_part))
      tiff_.refuse_damaged();
    if (tiff_.is_big_endian()) reverse_bytes(band, tile.dtype);
  }

  InputFile& file_;
  TiffFile tiff_;
  TiffPart part_;
  u64 frame_ = 0;
  TiffLayout layout_;
  bool is_plain_ = false;
  u64 offset_ = 0;  // of the next plain pixels, or of the first tile
  u32 piece_ = 0;
  u64 row_ = 0;
  PieceMemory band_;
  PieceMemory tile_;
  PieceMemory stored_;  // pixels that are still to be unpacked
  std::span<const u8> first_;
};

FileContents read_tiff(InputFile& file, const FileSettings& settings,
                       const ReadRequest& /*request*/) {
  FileContents contents{.datasets = {}, .dataset_noun = "position"};
  std::optional<u64> position;
  const bool guesses_channels = settings.shape.extents.empty() || settings.picks_a_channel();
  for (auto& [key, part] : list_tiff_parts(file, guesses_channels)) {
    if (part.place.is_guess) contents.other_readings = ", or `shape` to a page's to read them all";
    if (std::exchange(position, key.first) != key.first) {
      contents.datasets.push_back({{part.place.position_name}, {}});
    }
    const auto open = [&file, frames = part] {
      return std::make_shared<TiffDecoder>(file, frames)->open();
    };
    contents.datasets.back().channels.push_back({{part.place.channel_name}, open});
  }
  return contents;
}

const LibraryReader tiff_reader("TIFF", read_tiff);

}  // namespace
}  // namespace headrace::detail
