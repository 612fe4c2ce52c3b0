// TIFF pictures and stacks through libtiff, a strip or a row of tiles at a time.
#include <tiffio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstring>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "formats/file_formats.hpp"
#include "formats/images/imagej.hpp"
#include "formats/images/seekable_file.hpp"
#include "formats/images/zlib_checksum.hpp"
#include "formats/picture.hpp"

namespace headrace::detail {
namespace {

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
  explicit TiffDecoder(InputFile& file) : file_(file), bytes_(file) {}

  const ImageJMetadata& imagej() const { return imagej_; }

  StoredArray open() {
    open_library();
    count_pages();
    open_library();
    while (is_preview()) next_page();
    // Past 4 GiB, ImageJ describes only the first frame, and the others follow its pixels.
    const u64 images = imagej_.count("images");
    is_contiguous_ = images > pages_ && pages_ == 1 && !is_tiled() && is_plain() && !is_sparse();
    if (is_contiguous_) offset_ = TIFFGetStrileOffset(tiff_.get(), 0);
    // A page that cannot be reached is an error once those before it have been given.
    pages_ = std::max(pages_ + (is_cut_off_ ? 1 : 0), is_contiguous_ ? images : 0);
    // Reading the first band now refuses, before the run, a header that claims data that the file
    // lacks.
    first_ = next();
    StoredArray array = pictures(picture_, pages_, nullptr);
    array.big_endian = is_contiguous_ && TIFFIsBigEndian(tiff_.get()) != 0;
    return array;
  }

  std::span<const u8> next() override {
    if (!first_.empty()) return std::exchange(first_, {});
    if (row_ == picture_.rows) {
      if (++page_ >= pages_) return {};
      row_ = 0;
      if (!is_contiguous_) {
        do next_page();
        while (is_preview());
        check_alike(file_, picture_, describe_page(), page_);
      }
    }
    const u32 step = field<u32>(is_tiled() ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP);
    const u64 rows = std::min<u64>(step, picture_.rows - row_);
    const auto bytes = tmsize_t(rows * picture_.row_bytes());
    if (!band_) band_ = reserve_pages(picture_.bytes());
    if (is_contiguous_) {
      if (pread(bytes_.descriptor(), band_.get(), bytes, off_t(offset_)) != bytes) refuse_damaged();
      offset_ += bytes;
    } else if (is_tiled()) {
      read_tiles(rows);
    } else {
      read_piece(row_ / step, band_.get(), bytes, bytes);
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
    tiff_.reset();
    page_ = 0;
    problem_ = {};
    lseek(bytes_.descriptor(), 0, SEEK_SET);
    // "m" reads instead of mapping, so that a stack does not pile up in memory. "c" leaves each
    // strip as the file has it.
    tiff_.reset(TIFFFdOpenExt(bytes_.descriptor(), "TIFF", "rmc", options.get()));
    if (!tiff_) refuse_damaged();
  }

  template <class T>
  T field(u32 tag, T absent = {}) const {
    TIFFGetFieldDefaulted(tiff_.get(), tag, &absent);
    return absent;
  }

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

  void next_page() {
    problem_ = {};
    if (TIFFReadDirectory(tiff_.get()) == 0) refuse_damaged();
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
    const std::optional<Dtype> dtype = dtype_named(type);
    if (!dtype || !dtype_info(*dtype).is_plain) {
      file_.refuse("has pixels of " + type +
                   "; save it with integers of 8, 16 or 32 bits, or floats of 32 or 64");
    }
    const Picture picture{*dtype, field<u32>(TIFFTAG_IMAGELENGTH), field<u32>(TIFFTAG_IMAGEWIDTH)};
    check_size(file_, picture);
    return picture;
  }

  void count_pages() {
    imagej_ = ImageJMetadata(field<const char*>(TIFFTAG_IMAGEDESCRIPTION, ""));
    if (imagej_.count("channels") > 1) refuse_colours(file_);
    do {
      if (!is_preview()) {
        const Picture picture = describe_page();
        if (pages_ == 0) {
          picture_ = picture;
          if (is_plain() && picture.bytes() > bytes_.size() && !is_sparse()) refuse_damaged();
        }
        check_alike(file_, picture_, picture, pages_++);
      }
      is_cut_off_ = TIFFLastDirectory(tiff_.get()) == 0;
    } while (is_cut_off_ && TIFFReadDirectory(tiff_.get()) != 0);
    if (pages_ == 0) file_.refuse("holds only previews; save the picture at its full size");
    if (pages_ == 1 && hides_frames()) {
      file_.refuse("is a stack with only one page for all its frames; save a page for each");
    }
  }

  // MetaMorph's STK and tifffile's truncated stacks would pass for their first frame.
  bool hides_frames() const {
    constexpr u32 metamorph_planes = 33629;
    const std::string_view text = field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
    if (text.find(R"("truncated": true)") != std::string_view::npos) return true;
    return TIFFFindField(tiff_.get(), metamorph_planes, TIFF_ANY) != nullptr &&
           bytes_.size() >= 2 * picture_.bytes();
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
    const auto bytes = tmsize_t(rows * tile.row_bytes());
    for (u64 x = 0; x < picture_.columns; x += tile.columns) {
      const u32 number = TIFFComputeTile(tiff_.get(), x, row_, 0, 0);
      read_piece(number, tile_pixels_.get(), tmsize_t(tile.bytes()), bytes);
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
  u64 pages_ = 0;
  ImageJMetadata imagej_;
  bool is_cut_off_ = false;
  bool is_contiguous_ = false;
  u64 offset_ = 0;  // of the next pixels, where they are contiguous
  u64 page_ = 0;
  u64 row_ = 0;
  Memory band_;
  Picture tile_;
  Memory tile_pixels_;
  std::vector<u8> packed_;
  std::span<const u8> first_;
};

FileContents read_tiff(InputFile& file, const FileSettings& /*settings*/,
                       const ReadRequest& /*request*/) {
  const auto decoder = std::make_shared<TiffDecoder>(file);
  StoredArray array = decoder->open();
  array.decoder = decoder;
  return single_part(calibrated(file, decoder->imagej(), array));
}

const LibraryReader tiff_reader("TIFF", read_tiff);

}  // namespace
}  // namespace headrace::detail
