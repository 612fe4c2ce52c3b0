// TIFF pictures and stacks through libtiff, a strip or a row of tiles at a time.
#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/imagej.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/libraries/tiff_stack.hpp"
#include "formats/libraries/zlib_checksum.hpp"
#include "formats/picture.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libtiff(HEADRACE_LIBTIFF);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libtiff, TIFFCleanup, TIFFComputeTile, TIFFCurrentDirOffset, TIFFFdOpenExt,
                TIFFFieldReadCount, TIFFFindField, TIFFGetField, TIFFGetFieldDefaulted,
                TIFFGetStrileByteCount, TIFFGetStrileOffset, TIFFGetStrileOffsetWithErr,
                TIFFIsBigEndian, TIFFIsCODECConfigured, TIFFIsTiled, TIFFLastDirectory,
                TIFFNumberOfStrips, TIFFNumberOfTiles, TIFFOpenOptionsAlloc, TIFFOpenOptionsFree,
                TIFFOpenOptionsSetErrorHandlerExtR, TIFFOpenOptionsSetMaxSingleMemAlloc,
                TIFFOpenOptionsSetWarningHandlerExtR, TIFFReadDirectory, TIFFReadEncodedStrip,
                TIFFReadEncodedTile, TIFFReadRawStrip, TIFFReadRawTile, TIFFReverseBits,
                TIFFSetSubDirectory);
// NOLINTEND(readability-identifier-naming)

// The frames of one channel at one position.
struct TiffPart {
  PagePlace place;
  Picture picture;
  u32 bits = 0;
  // Where each frame's directory is, or its pixels if they are `is_contiguous`. A frame that cannot
  // be reached has 0, and is an error once those before it have been given.
  std::vector<u64> frames = {};
  bool is_contiguous = false;
};

// The errors that libtiff has reported since this was last cleared.
struct TiffProblem {
  std::string first;
  bool is_decoding = false;
  bool lacks_offsets = false;  // libtiff then fills the page's list up with zeros
};

// Returning 1 keeps libtiff from printing.
[[gnu::format(printf, 4, 0)]] int keep_error(TIFF* /*tiff*/, void* to, const char* /*module*/,
                                             const char* format, va_list arguments) {
  std::string& first = static_cast<TiffProblem*>(to)->first;
  if (!first.empty()) return 1;
  std::array<char, 200> text{};
  std::vsnprintf(text.data(), text.size(), format, arguments);
  first = text.data();
  return 1;
}

// Warnings about tags are common and harmless. A warning from a codec means that it has invented
// pixels, unless it is only about an unusual way of storing them.
[[gnu::format(printf, 4, 0)]] int keep_warning(TIFF* tiff, void* to, const char* module,
                                               const char* format, va_list arguments) {
  auto& problem = *static_cast<TiffProblem*>(to);
  problem.lacks_offsets |= module != nullptr && std::string_view(module) == "TIFFFetchStripThing";
  if (!problem.is_decoding) return 1;
  for (const char* harmless : {"ld-style", "exceeds expected", "progressive mode"}) {
    if (std::strstr(format, harmless) != nullptr) return 1;
  }
  return keep_error(tiff, to, module, format, arguments);
}

class TiffDecoder : public Decoder {
 public:
  explicit TiffDecoder(InputFile& file) : file_(file), bytes_(file) { open_library(); }

  const ImageJMetadata& imagej() const { return imagej_; }

  // By position, and then by channel.
  std::map<std::pair<u64, u64>, TiffPart> list_parts(bool guesses_channels) {
    std::map<std::pair<u64, u64>, TiffPart> parts;
    TiffStack stack(file_, guesses_channels);
    const auto add = [&](const PagePlace& place, u64 frame) {
      const Picture picture = describe_page();
      const TiffPart first{place, picture, field<u16>(TIFFTAG_BITSPERSAMPLE)};
      TiffPart& part = parts.try_emplace({place.position, place.channel}, first).first->second;
      check_alike(file_, part.picture, picture, part.frames.size());
      part.frames.push_back(frame);
    };
    // Past 4 GiB, ImageJ describes only the first frame, and the others follow its pixels.
    const bool is_single = TIFFLastDirectory(tiff_.get()) != 0;
    const u64 images = imagej_.count("images");
    const bool is_contiguous =
        is_single && images > 1 && !is_tiled() && is_plain() && !is_sparse() && !is_packed();
    if (is_single && hides_frames()) {
      file_.refuse("is a stack with only one page for all its frames; save a page for each");
    }
    bool is_cut_off = false;
    if (is_contiguous) {
      u64 offset = TIFFGetStrileOffset(tiff_.get(), 0);
      for (u64 i = 0; i < images && !is_cut_off; ++i, offset += describe_page().bytes()) {
        add(stack.place_next(i == 0 ? texts() : PageTexts{}).value_or(PagePlace{}), offset);
        is_cut_off = offset > bytes_.size();
      }
    } else {
      do {
        is_cut_off = !is_preview() && stack.is_damaged(texts());
        if (is_cut_off) break;
        const std::optional<PagePlace> place =
            is_preview() ? std::nullopt : stack.place_next(texts());
        if (place) add(*place, TIFFCurrentDirOffset(tiff_.get()));
        is_cut_off = TIFFLastDirectory(tiff_.get()) == 0;
      } while (is_cut_off && TIFFReadDirectory(tiff_.get()) != 0);
    }
    if (parts.empty()) file_.refuse("holds only previews; save the picture at its full size");
    for (auto& [key, part] : parts) {
      part.is_contiguous = is_contiguous;
      if (is_cut_off) part.frames.push_back(0);
    }
    return parts;
  }

  StoredArray open(TiffPart part) {
    part_ = std::move(part);
    picture_ = part_.picture;
    go_to_frame();
    if (is_plain() && picture_.rows * stored_bytes(picture_.columns) > bytes_.size() &&
        !is_sparse()) {
      refuse_damaged();
    }
    // Reading the first band now refuses, before the run, a header that claims data that the file
    // lacks.
    first_ = next();
    StoredArray array = pictures(picture_, part_.frames.size(), nullptr);
    array.big_endian = part_.is_contiguous && TIFFIsBigEndian(tiff_.get()) != 0;
    array.is_cut_off = part_.frames.back() == 0;
    if (is_packed()) array.full_scale = (1U << part_.bits) - 1;
    return array;
  }

  std::span<const u8> next() override {
    if (!first_.empty()) return std::exchange(first_, {});
    if (row_ == picture_.rows) {
      if (++page_ >= part_.frames.size()) return {};
      go_to_frame();
    }
    const u32 step = field<u32>(is_tiled() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    const u64 rows = std::min<u64>(step, picture_.rows - row_);
    const auto bytes = tmsize_t(rows * picture_.row_bytes());
    if (!band_) band_ = reserve_pages(picture_.bytes());
    if (part_.is_contiguous) {
      if (pread(bytes_.descriptor(), band_.get(), bytes, off_t(offset_)) != bytes) refuse_damaged();
      offset_ += bytes;
    } else if (is_tiled()) {
      read_tiles(rows);
    } else {
      read_pixels(row_ / step, band_.get(), {picture_.dtype, rows, picture_.columns}, rows);
    }
    row_ += rows;
    return {band_.get(), u64(bytes)};
  }

 private:
  [[noreturn]] void refuse_damaged() const {
    file_.refuse(
        "is cut off or damaged in frame " + number_text(page_) +
        (problem_.first.empty() ? "" : " (libtiff says " + in_quotes(problem_.first) + ")") +
        "; copy or save it again");
  }

  void open_library() {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &problem_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_warning, &problem_);
    TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t(max_samples * sizeof(double)));
    lseek(bytes_.descriptor(), 0, SEEK_SET);
    // "m" reads instead of mapping, so that a stack does not pile up in memory. "c" leaves each
    // strip as the file has it.
    tiff_.reset(TIFFFdOpenExt(bytes_.descriptor(), "TIFF", "rmc", options.get()));
    if (!tiff_) refuse_damaged();
    imagej_ = ImageJMetadata(texts().description);
  }

  template <class T>
  T field(u32 tag, T absent = {}) const {
    TIFFGetFieldDefaulted(tiff_.get(), tag, &absent);
    return absent;
  }

  PageTexts texts() const {
    constexpr u32 micro_manager_tag = 51123;
    // libtiff gives a tag that it does not know with its length.
    const TIFFField* known = TIFFFindField(tiff_.get(), micro_manager_tag, TIFF_ASCII);
    u32 length = 0;
    const char* json = "";
    if (known != nullptr && TIFFFieldReadCount(known) == TIFF_VARIABLE2) {
      TIFFGetField(tiff_.get(), micro_manager_tag, &length, &json);
    }
    return {field<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""),
            field<const char*>(TIFFTAG_SOFTWARE, ""),
            {json, length}};
  }

  bool is_packed() const {
    const u16 bits = field<u16>(TIFFTAG_BITSPERSAMPLE);
    return bits > 8 && bits < 16 && field<u16>(TIFFTAG_SAMPLEFORMAT) == SAMPLEFORMAT_UINT;
  }
  u64 stored_bytes(u64 columns) const { return (columns * part_.bits + 7) / 8; }

  bool is_tiled() const { return TIFFIsTiled(tiff_.get()) != 0; }
  bool is_plain() const { return field<u16>(TIFFTAG_COMPRESSION) == COMPRESSION_NONE; }

  // A sparse file leaves out strips or tiles of zeros. libtiff may guess a length for one, but it
  // keeps the offset.
  bool is_unwritten(u32 piece) const {
    int has_failed = 0;
    const u64 offset = TIFFGetStrileOffsetWithErr(tiff_.get(), piece, &has_failed);
    if (has_failed == 0 && offset != 0 && TIFFGetStrileByteCount(tiff_.get(), piece) != 0) {
      return false;
    }
    if (has_failed != 0 || problem_.lacks_offsets) refuse_damaged();
    return true;
  }

  bool is_sparse() const {
    const u32 pieces = (is_tiled() ? TIFFNumberOfTiles : TIFFNumberOfStrips)(tiff_.get());
    for (u32 piece = 0; piece < pieces; ++piece) {
      if (is_unwritten(piece)) return true;
    }
    return false;
  }

  // libtiff takes uncompressed pixels from a piece's offset on, whatever lies there.
  bool holds_plain_pixels(u32 piece, u64 bytes) const {
    const u64 offset = TIFFGetStrileOffset(tiff_.get(), piece);
    const u64 directory = TIFFCurrentDirOffset(tiff_.get());
    return TIFFGetStrileByteCount(tiff_.get(), piece) >= bytes &&
           (directory < offset || directory - offset >= bytes);
  }

  // Reads a strip or a tile, of which the picture uses the first `needed` bytes.
  void read_piece(u32 piece, u8* to, tmsize_t capacity, tmsize_t needed) {
    if (is_unwritten(piece)) {
      std::memset(to, 0, needed);
      return;
    }
    problem_.first.clear();
    if (is_plain() && !holds_plain_pixels(piece, needed)) refuse_damaged();
    problem_.is_decoding = true;
    const tmsize_t got =
        (is_tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff_.get(), piece, to, capacity);
    problem_.is_decoding = false;
    if (got < needed || !problem_.first.empty()) refuse_damaged();
    const u16 codec = field<u16>(TIFFTAG_COMPRESSION);
    if (codec == COMPRESSION_ADOBE_DEFLATE || codec == COMPRESSION_DEFLATE) {
      check_deflated(piece, {to, u64(got)});
    }
  }

  // Reads the first `rows` of a strip or a tile of this `size`. A packed row starts a new byte.
  void read_pixels(u32 piece, u8* to, const Picture& size, u64 rows) {
    const u64 row_bytes = stored_bytes(size.columns);
    const bool unpacks = is_packed();
    if (unpacks && size.bytes() > stored_capacity_) {
      stored_capacity_ = size.bytes();
      stored_ = reserve_pages(stored_capacity_ + sizeof(u64));
    }
    read_piece(piece, unpacks ? stored_.get() : to, tmsize_t(size.rows * row_bytes),
               tmsize_t(rows * row_bytes));
    for (u64 y = 0; unpacks && y < rows; ++y) {
      unpack_high_bits_first(stored_.get() + y * row_bytes,
                             reinterpret_cast<u16*>(to) + y * size.columns, size.columns,
                             part_.bits);
    }
  }

  // libtiff stops once it has its pixels, which in a damaged stream is often before the checksum.
  void check_deflated(u32 piece, std::span<const u8> pixels) {
    packed_.resize(std::min<u64>(TIFFGetStrileByteCount(tiff_.get(), piece), bytes_.size()));
    const tmsize_t got = (is_tiled() ? TIFFReadRawTile : TIFFReadRawStrip)(
        tiff_.get(), piece, packed_.data(), std::ssize(packed_));
    if (got != std::ssize(packed_)) refuse_damaged();
    if (field<u16>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) TIFFReverseBits(packed_.data(), got);
    if (!passes_adler32(packed_, pixels)) refuse_damaged();
  }

  bool is_preview() const {
    return (field<u32>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
  }

  void go_to_frame() {
    row_ = 0;
    offset_ = part_.frames[page_];
    if (part_.is_contiguous && offset_ != 0) return;
    problem_ = {};
    if (offset_ == 0 || TIFFSetSubDirectory(tiff_.get(), offset_) == 0) refuse_damaged();
    check_alike(file_, picture_, describe_page(), page_);
    if (field<u16>(TIFFTAG_BITSPERSAMPLE) == part_.bits) return;
    file_.refuse("starts with pixels of " + number_text(part_.bits) + " bits, but frame " +
                 number_text(page_) + " has others; save frames of one size and type");
  }

  bool has_grey_palette() const {
    std::array<const u16*, 3> colours{};
    if (TIFFGetField(tiff_.get(), TIFFTAG_COLORMAP, &colours[0], &colours[1], &colours[2]) == 0) {
      return false;
    }
    if (field<u16>(TIFFTAG_BITSPERSAMPLE) != 8) return false;
    for (u32 level = 0; level < 256; ++level) {
      if (std::ranges::any_of(colours, [&](auto map) { return map[level] >> 8U != int(level); })) {
        return false;
      }
    }
    return true;
  }

  Picture describe_page() const {
    const u16 photometric = field<u16>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    // ImageJ's palettes only colour the display of intensities.
    const bool is_grey =
        photometric == PHOTOMETRIC_MINISBLACK || photometric == PHOTOMETRIC_MINISWHITE ||
        (photometric == PHOTOMETRIC_PALETTE && (!imagej_.empty() || has_grey_palette()));
    if (!is_grey || field<u16>(TIFFTAG_SAMPLESPERPIXEL) != 1) refuse_colours(file_);
    if (TIFFIsCODECConfigured(field<u16>(TIFFTAG_COMPRESSION)) == 0 ||
        field<u32>(TIFFTAG_IMAGEDEPTH, 1) != 1) {
      file_.refuse("is compressed or laid out in a way that is not read; save it as plain pages");
    }
    const u16 format = field<u16>(TIFFTAG_SAMPLEFORMAT);
    const std::string type = (format == SAMPLEFORMAT_INT      ? "int"
                              : format == SAMPLEFORMAT_IEEEFP ? "float"
                              : format > SAMPLEFORMAT_VOID    ? "complex"
                                                              : "uint") +
                             number_text(field<u16>(TIFFTAG_BITSPERSAMPLE));
    const std::optional<Dtype> dtype = is_packed() ? Dtype::uint16 : dtype_named(type);
    if (!dtype || !dtype_info(*dtype).is_plain) {
      file_.refuse("has pixels of " + type +
                   "; save it with integers of 8 to 16 or of 32 bits, or floats of 32 or 64");
    }
    const Picture picture{*dtype, field<u32>(TIFFTAG_IMAGELENGTH), field<u32>(TIFFTAG_IMAGEWIDTH)};
    check_size(file_, picture);
    return picture;
  }

  // MetaMorph's STK and tifffile's truncated stacks would pass for their first frame.
  bool hides_frames() const {
    constexpr u32 metamorph_planes = 33629;
    const std::string_view text = field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    if (text.find(R"("truncated": true)") != std::string_view::npos) return true;
    return TIFFFindField(tiff_.get(), metamorph_planes, TIFF_ANY) != nullptr &&
           bytes_.size() >= 2 * describe_page().bytes();
  }

  // Tiles at the right and bottom edges reach past the picture.
  void read_tiles(u64 rows) {
    const Picture tile{picture_.dtype, field<u32>(TIFFTAG_TILELENGTH),
                       field<u32>(TIFFTAG_TILEWIDTH)};
    if (tile != tile_) {
      check_size(file_, tile);
      tile_pixels_ = reserve_pages(tile.bytes());
      tile_ = tile;
    }
    const u64 size = size_of(tile.dtype);
    for (u64 x = 0; x < picture_.columns; x += tile.columns) {
      const u32 number = TIFFComputeTile(tiff_.get(), x, row_, 0, 0);
      read_pixels(number, tile_pixels_.get(), tile, rows);
      for (u64 y = 0; y < rows; ++y) {
        std::memcpy(band_.get() + y * picture_.row_bytes() + x * size,
                    tile_pixels_.get() + y * tile.row_bytes(),
                    std::min(tile.columns, picture_.columns - x) * size);
      }
    }
  }

  InputFile& file_;
  SeekableFile bytes_;
  TiffProblem problem_;
  // Unlike TIFFClose, this leaves the descriptor to its owner.
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFCleanup};
  Picture picture_;
  TiffPart part_;
  ImageJMetadata imagej_;
  u64 offset_ = 0;  // of the next pixels, where they are contiguous
  u64 page_ = 0;
  u64 row_ = 0;
  Memory band_;
  Picture tile_;
  Memory tile_pixels_;
  Memory stored_;  // pixels that are still to be unpacked
  u64 stored_capacity_ = 0;
  std::vector<u8> packed_;
  std::span<const u8> first_;
};

FileContents read_tiff(InputFile& file, const FileSettings& settings,
                       const ReadRequest& /*request*/) {
  libtiff.load_for(file);
  libz.load_for(file);
  FileContents contents{.datasets = {}, .dataset_noun = "position"};
  std::optional<u64> position;
  const bool guesses_channels = settings.shape.extents.empty() || settings.picks_a_channel();
  for (auto& [key, part] : TiffDecoder(file).list_parts(guesses_channels)) {
    if (part.place.is_guess) contents.other_readings = ", or `shape` to a page's to read them all";
    if (std::exchange(position, key.first) != key.first) {
      contents.datasets.push_back({{part.place.position_name}, {}});
    }
    const auto open = [&file, frames = part] {
      const auto decoder = std::make_shared<TiffDecoder>(file);
      StoredArray array = decoder->open(frames);
      array.decoder = decoder;
      return calibrated(file, decoder->imagej(), array);
    };
    contents.datasets.back().channels.push_back({{part.place.channel_name}, open});
  }
  return contents;
}

const LibraryReader tiff_reader("TIFF", read_tiff);

}  // namespace
}  // namespace headrace::detail
