// Asks libtiff about a page, and refuses the damage that it would pass over.
#include "formats/libraries/tiff_file.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>
#include <cstring>

#include "formats/libraries/zlib_checksum.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libtiff(HEADRACE_LIBTIFF);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libtiff, TIFFCleanup, TIFFCurrentDirOffset, TIFFFdOpenExt, TIFFFieldReadCount,
                TIFFFindField, TIFFGetField, TIFFGetFieldDefaulted, TIFFGetStrileByteCount,
                TIFFGetStrileOffset, TIFFGetStrileOffsetWithErr, TIFFIsBigEndian,
                TIFFIsCODECConfigured, TIFFIsTiled, TIFFLastDirectory, TIFFNumberOfStrips,
                TIFFNumberOfTiles, TIFFOpenOptionsAlloc, TIFFOpenOptionsFree,
                TIFFOpenOptionsSetErrorHandlerExtR, TIFFOpenOptionsSetMaxSingleMemAlloc,
                TIFFOpenOptionsSetWarningHandlerExtR, TIFFReadDirectory, TIFFReadEncodedStrip,
                TIFFReadEncodedTile, TIFFReadRawStrip, TIFFReadRawTile, TIFFReverseBits,
                TIFFSetSubDirectory);
// NOLINTEND(readability-identifier-naming)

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

}  // namespace

template <class T>
T TiffFile::field(u32 tag, T absent) const {
  TIFFGetFieldDefaulted(tiff_.get(), tag, &absent);
  return absent;
}

TiffFile::TiffFile(InputFile& file) : file_(file), bytes_(file), tiff_(nullptr, nullptr) {
  libtiff.load_for(file);
  libz.load_for(file);
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_error, &problem_);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_warning, &problem_);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), tmsize_t(max_samples * sizeof(double)));
  lseek(bytes_.descriptor(), 0, SEEK_SET);
  // "m" reads instead of mapping, so that a stack does not pile up in memory. "c" leaves each
  // strip as the file has it. Unlike TIFFClose, TIFFCleanup leaves the descriptor to its owner.
  tiff_ = {TIFFFdOpenExt(bytes_.descriptor(), "TIFF", "rmc", options.get()), TIFFCleanup};
  if (!tiff_) refuse_damaged();
  imagej_ = ImageJMetadata(texts().description);
}

void TiffFile::start_frame(u64 frame) {
  frame_ = frame;
  problem_ = {};
}

void TiffFile::refuse_damaged() const {
  file_.refuse("is cut off or damaged in frame " + number_text(frame_) +
               (problem_.first.empty() ? "" : " (libtiff says " + in_quotes(problem_.first) + ")") +
               "; copy or save it again");
}

bool TiffFile::go_to_next_page() { return TIFFReadDirectory(tiff_.get()) != 0; }
bool TiffFile::go_to(u64 directory) { return TIFFSetSubDirectory(tiff_.get(), directory) != 0; }
u64 TiffFile::directory() const { return TIFFCurrentDirOffset(tiff_.get()); }
bool TiffFile::is_last_page() const { return TIFFLastDirectory(tiff_.get()) != 0; }
bool TiffFile::is_big_endian() const { return TIFFIsBigEndian(tiff_.get()) != 0; }
bool TiffFile::is_tiled() const { return TIFFIsTiled(tiff_.get()) != 0; }
bool TiffFile::is_compressed() const { return field<u16>(TIFFTAG_COMPRESSION) != COMPRESSION_NONE; }

u32 TiffFile::pieces() const {
  return (is_tiled() ? TIFFNumberOfTiles : TIFFNumberOfStrips)(tiff_.get());
}

PageTexts TiffFile::texts() const {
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

// A sparse file leaves out strips or tiles of zeros. libtiff may guess a length for one, but it
// keeps the offset.
bool TiffFile::is_unwritten(u32 piece) const {
  int has_failed = 0;
  const u64 offset = TIFFGetStrileOffsetWithErr(tiff_.get(), piece, &has_failed);
  if (has_failed == 0 && offset != 0 && TIFFGetStrileByteCount(tiff_.get(), piece) != 0) {
    return false;
  }
  if (has_failed != 0 || problem_.lacks_offsets) refuse_damaged();
  return true;
}

bool TiffFile::is_sparse() const {
  for (u32 piece = 0, count = pieces(); piece < count; ++piece) {
    if (is_unwritten(piece)) return true;
  }
  return false;
}

// libtiff takes uncompressed pixels from a piece's offset on, whatever lies there.
bool TiffFile::holds_plain_pixels(u32 piece, u64 bytes) const {
  const u64 offset = TIFFGetStrileOffset(tiff_.get(), piece);
  return TIFFGetStrileByteCount(tiff_.get(), piece) >= bytes &&
         (directory() < offset || directory() - offset >= bytes);
}

u64 TiffFile::plain_offset(const TiffLayout& layout) const {
  if (is_compressed() || field<u16>(TIFFTAG_FILLORDER) != FILLORDER_MSB2LSB) return 0;
  const u64 first = TIFFGetStrileOffset(tiff_.get(), 0);
  u64 end = first;
  for (u32 piece = 0, count = pieces(); piece < count; ++piece) {
    u64 rows = layout.piece.rows;
    if (!layout.is_tiled) rows = std::min(rows, layout.picture.rows - piece * rows);
    const u64 bytes = rows * layout.stored_row_bytes();
    if (TIFFGetStrileOffset(tiff_.get(), piece) != end || !holds_plain_pixels(piece, bytes))
      return 0;
    end += bytes;
  }
  return first <= size() && end <= size() ? first : 0;
}

void TiffFile::read_piece(u32 piece, std::span<u8> to, u64 needed) {
  if (is_unwritten(piece)) {
    std::memset(to.data(), 0, needed);
    return;
  }
  problem_.first.clear();
  if (!is_compressed() && !holds_plain_pixels(piece, needed)) refuse_damaged();
  problem_.is_decoding = true;
  const tmsize_t got = (is_tiled() ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
      tiff_.get(), piece, to.data(), std::ssize(to));
  problem_.is_decoding = false;
  if (got < tmsize_t(needed) || !problem_.first.empty()) refuse_damaged();
  const u16 codec = field<u16>(TIFFTAG_COMPRESSION);
  if (codec == COMPRESSION_ADOBE_DEFLATE || codec == COMPRESSION_DEFLATE) {
    check_deflated(piece, to.first(got));
  }
}

// libtiff stops once it has its pixels, which in a damaged stream is often before the checksum.
void TiffFile::check_deflated(u32 piece, std::span<const u8> pixels) {
  packed_.resize(std::min<u64>(TIFFGetStrileByteCount(tiff_.get(), piece), bytes_.size()));
  const tmsize_t got = (is_tiled() ? TIFFReadRawTile : TIFFReadRawStrip)(
      tiff_.get(), piece, packed_.data(), std::ssize(packed_));
  if (got != std::ssize(packed_)) refuse_damaged();
  if (field<u16>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) TIFFReverseBits(packed_.data(), got);
  if (!passes_adler32(packed_, pixels)) refuse_damaged();
}

bool TiffFile::is_preview() const {
  return (field<u32>(TIFFTAG_SUBFILETYPE) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)) != 0;
}

bool TiffFile::has_grey_palette() const {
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

TiffLayout TiffFile::layout() const {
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
  const u16 bits = field<u16>(TIFFTAG_BITSPERSAMPLE);
  const bool is_packed = bits > 8 && bits < 16 && format == SAMPLEFORMAT_UINT;
  const std::string type = (format == SAMPLEFORMAT_INT      ? "int"
                            : format == SAMPLEFORMAT_IEEEFP ? "float"
                            : format > SAMPLEFORMAT_VOID    ? "complex"
                                                            : "uint") +
                           number_text(bits);
  const std::optional<Dtype> dtype = is_packed ? Dtype::uint16 : dtype_named(type);
  if (!dtype || !dtype_info(*dtype).is_plain) {
    file_.refuse("has pixels of " + type +
                 "; save it with integers of 8 to 16 or of 32 bits, or floats of 32 or 64");
  }
  const Picture picture{*dtype, field<u32>(TIFFTAG_IMAGELENGTH), field<u32>(TIFFTAG_IMAGEWIDTH)};
  check_size(file_, picture);
  if (is_tiled()) {
    return {picture,
            {*dtype, field<u32>(TIFFTAG_TILELENGTH), field<u32>(TIFFTAG_TILEWIDTH)},
            true,
            bits};
  }
  const u64 rows = std::min<u64>(field<u32>(TIFFTAG_ROWSPERSTRIP), picture.rows);
  return {picture, {*dtype, rows, picture.columns}, false, bits};
}

bool TiffFile::hides_frames() const {
  constexpr u32 metamorph_planes = 33629;
  const std::string_view text = field<const char*>(TIFFTAG_IMAGEDESCRIPTION, "");
  if (text.find(R"("truncated": true)") != std::string_view::npos) return true;
  return TIFFFindField(tiff_.get(), metamorph_planes, TIFF_ANY) != nullptr &&
         bytes_.size() >= 2 * layout().picture.bytes();
}

}  // namespace headrace::detail
