// FITS images through cfitsio, a band of rows at a time.
#include <algorithm>
#include <array>
#include <cmath>
#include <headrace/error.hpp>
#include <map>
#include <utility>
#include <vector>

#include "formats/file_formats.hpp"
#include "formats/libraries/fits_checks.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/picture.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

struct FitsType {
  int bitpix;
  double zero;  // the BZERO that turns the stored integers into these
  Dtype dtype;
  int code;
};

constexpr FitsType fits_float32{FLOAT_IMG, 0, Dtype::float32, TFLOAT};
constexpr FitsType fits_float64{DOUBLE_IMG, 0, Dtype::float64, TDOUBLE};
constexpr std::array fits_types{
    FitsType{BYTE_IMG, 0, Dtype::uint8, TBYTE},
    FitsType{BYTE_IMG, -0x1p7, Dtype::int8, TSBYTE},
    FitsType{SHORT_IMG, 0, Dtype::int16, TSHORT},
    FitsType{SHORT_IMG, 0x1p15, Dtype::uint16, TUSHORT},
    FitsType{LONG_IMG, 0, Dtype::int32, TINT},
    FitsType{LONG_IMG, 0x1p31, Dtype::uint32, TUINT},
    FitsType{LONGLONG_IMG, 0, Dtype::int64, TLONGLONG},
    FitsType{LONGLONG_IMG, 0x1p63, Dtype::uint64, TULONGLONG},
    fits_float32,
    fits_float64,
};

struct FitsImage {
  int hdu;  // from 0, where cfitsio counts from 1
  std::string name;
  double version;  // EXTVER
};

class FitsDecoder : public Decoder, public std::enable_shared_from_this<FitsDecoder> {
 public:
  explicit FitsDecoder(InputFile& file) : file_(file), bytes_(file) {}
  FitsDecoder(const FitsDecoder&) = delete;
  FitsDecoder& operator=(const FitsDecoder&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the library was loaded before this was made.
  ~FitsDecoder() override {
    const LibraryLock lock;
    close();
  }

  std::vector<FitsImage> images() {
    const LibraryLock lock;
    check_fits_header(file_, bytes_, 0);
    open_at(0);
    return list_images();
  }

  StoredArray open(int hdu) {
    const LibraryLock lock;
    hdu_ = hdu;
    open_at(hdu_);
    if (text_key("CTYPE3").starts_with("RGB") || text_key("COLORSPC") == "RGB") {
      refuse_colours(file_);
    }
    int status = 0;
    is_compressed_ = fits_is_compressed_image(fits_, &status) != 0;
    axes_ = axes();
    const Extents shape{{axes_.rbegin(), axes_.rend()}};
    if (axes_.size() == 1) axes_.push_back(1);
    corner_.assign(axes_.size(), 1);
    choose_type();
    choose_band();
    check_extent(shape);
    StoredArray array{.dtype = type_.dtype, .shape = shape, .unit = text_key("BUNIT")};
    const FitsSums sums = stated_sums();
    if (check_fits_sums(file_, bytes_, sums) == FitsHeader::edited) {
      array.note = "the pixels pass their DATASUM, but the header has changed since its CHECKSUM";
    }
    if (is_compressed_ || has_blanks_) {
      // Reading the first band now refuses, before the run, a header that claims data that the file
      // lacks.
      first_ = read_band({});
      array.decoder = shared_from_this();
    } else if (conversion_.convert) {
      array.decoder = stretch_decoder(
          file_, {{sums.data, shape.samples() * conversion_.from_bytes}}, conversion_);
    } else {
      array.start = sums.data;
      array.big_endian = true;
    }
    return array;
  }

  std::span<const u8> next(std::span<u8> room) override {
    if (!first_.empty()) return std::exchange(first_, {});
    const LibraryLock lock;
    return read_band(room);
  }

 private:
  void check(int status) const {
    if (status == 0) return;
    if (status == END_OF_FILE || status == READ_ERROR) refuse_cut_off();
    std::array<char, FLEN_STATUS> text{};
    fits_get_errstatus(status, text.data());
    file_.refuse(std::string("cannot be read as FITS: ") + text.data() + "; copy or save it again");
  }

  [[noreturn]] void refuse_cut_off() const {
    file_.refuse("is cut off before the end of its image; copy or save it again");
  }

  void close() {
    int status = 0;
    if (fits_ != nullptr) fits_close_file(std::exchange(fits_, nullptr), &status);
  }

  // Opens the file by its descriptor, since cfitsio would interpret filters, URLs and output files
  // in a user's path.
  void open_at(int hdu) {
    close();
    int status = 0;
    fits_open_diskfile(&fits_, bytes_.path().c_str(), READONLY, &status);
    check(status);
    check(fits_movabs_hdu(fits_, hdu + 1, nullptr, &status));
  }

  std::string text_key(const char* name) const {
    std::array<char, FLEN_VALUE> text{};
    int status = 0;
    return fits_read_key(fits_, TSTRING, name, text.data(), nullptr, &status) == 0 ? text.data()
                                                                                   : "";
  }

  std::optional<double> number_key(const std::string& name) const {
    double number = 0;
    int status = 0;
    fits_read_key(fits_, TDOUBLE, name.c_str(), &number, nullptr, &status);
    if (status == KEY_NO_EXIST || status == VALUE_UNDEFINED) return std::nullopt;
    check(status);
    return number;
  }

  // The checksums of a compressed image cover its table and tiles.
  FitsSums stated_sums() const {
    LONGLONG header = 0;
    LONGLONG data = 0;
    LONGLONG end = 0;
    int status = 0;
    check(fits_get_hduaddrll(fits_, &header, &data, &end, &status));
    return {u64(header), u64(data), u64(end), text_key("DATASUM"), text_key("CHECKSUM")};
  }

  // The axes' lengths, the fastest axis first. Empty unless the HDU holds an image.
  std::vector<long> axes() const {
    int status = 0;
    int kind = 0;
    int count = 0;
    check(fits_get_hdu_type(fits_, &kind, &status));
    if (kind != IMAGE_HDU) return {};
    check(fits_get_img_dim(fits_, &count, &status));
    std::vector<long> sizes(count);
    check(fits_get_img_size(fits_, count, sizes.data(), &status));
    if (std::ranges::any_of(sizes, [](long size) { return size < 1; })) sizes.clear();
    return sizes;
  }

  std::vector<FitsImage> list_images() {
    constexpr int most_hdus = 100'000;
    std::vector<FitsImage> images;
    int status = 0;
    for (int hdu = 0; fits_movabs_hdu(fits_, hdu + 1, nullptr, &status) == 0; ++hdu) {
      if (hdu == most_hdus) {
        file_.refuse("is past the limit of " + number_text(most_hdus) + " HDUs; save a cube");
      }
      const double version = to_number<double>(text_key("EXTVER")).value_or(1);
      if (!axes().empty()) images.push_back({hdu, text_key("EXTNAME"), version});
      LONGLONG next = 0;
      check(fits_get_hduaddrll(fits_, nullptr, nullptr, &next, &status));
      try {
        check_fits_header(file_, bytes_, next);
      } catch (const InputError&) {
        // The images before a damaged HDU can still be read.
        if (images.empty()) throw;
        break;
      }
    }
    if (!images.empty()) return images;
    if (status != END_OF_FILE) check(status);
    file_.refuse("holds no image, and FITS tables are not read; save the numbers as an image");
  }

  // Integers stay integers unless they are scaled, or may be blank, which takes a NaN.
  void choose_type() {
    int status = 0;
    check(fits_get_img_type(fits_, &bitpix_, &status));
    // cfitsio does not check the BITPIX of a compressed image.
    const auto stored = std::ranges::find(fits_types, bitpix_, &FitsType::bitpix);
    if (stored == fits_types.end()) check(BAD_BITPIX);
    const double zero = number_key("BZERO").value_or(0);
    const double gain = number_key("BSCALE").value_or(1);
    const auto plain = std::ranges::find_if(fits_types, [&](const FitsType& type) {
      return type.bitpix == bitpix_ && type.zero == zero && gain == 1;
    });
    type_ = plain != fits_types.end() ? *plain : fits_float64;
    // In plain floats cfitsio would take infinities for blanks too.
    has_blanks_ = bitpix_ > 0 ? number_key("BLANK") || number_key("ZBLANK") : is_compressed_;
    if (has_blanks_ && bitpix_ > 0) type_ = size_of(type_.dtype) <= 2 ? fits_float32 : fits_float64;
    conversion_ = plain == fits_types.end() ? to_scaled_doubles(stored->dtype, gain, zero)
                  : zero != 0               ? from_offset_binary(size_of(stored->dtype))
                                            : NumberConversion{};
  }

  // A band is made of whole tiles, so that no tile is unpacked twice for a frame.
  void choose_band() {
    constexpr u64 usual_bytes = u64{1} << 20;
    Picture band{type_.dtype, 1, u64(axes_[0])};
    if (is_compressed_) {
      const FITSfile& hdu = *fits_->Fptr;
      tile_.extents.assign(hdu.tilesize, hdu.tilesize + hdu.zndim);
      tile_.extents.resize(axes_.size(), 1);
      if (tile_.samples() > max_samples) {
        file_.refuse("claims tiles of " + tile_.text() + " pixels, past the limit of " +
                     number_text(max_samples) + "; save it with smaller ones");
      }
      band.rows = std::min(tile_.extents[1], u64(axes_[1]));
    }
    check_size(file_, band);
    band.rows *= std::max<u64>(usual_bytes / band.bytes(), 1);
    band_rows_ = long(band.rows);
  }

  void check_extent(const Extents& shape) {
    // More than any file holds, and few enough for cfitsio's sums not to overflow.
    constexpr u64 most_pixels = u64{1} << 56;
    constexpr std::size_t most_axes = 6;
    if (axes_.size() > most_axes) {
      file_.refuse("claims " + number_text(axes_.size()) + " axes, past the limit of 6");
    }
    if (shape.samples() > most_pixels) {
      file_.refuse("claims " + shape.text() + " pixels, past the limit of 2^56");
    }
    if (is_compressed_) return;
    int status = 0;
    LONGLONG start = 0;
    check(fits_get_hduaddrll(fits_, nullptr, &start, nullptr, &status));
    stored_pixels_ =
        (bytes_.size() - std::min<u64>(start, bytes_.size())) / (std::abs(bitpix_) / 8);
    if (u64(axes_[0] * axes_[1]) > stored_pixels_) refuse_cut_off();
  }

  // Checks the compressed tiles up to the one that holds this pixel.
  void check_tiles_to(const std::vector<long>& pixel) {
    u64 tile = 0;
    for (std::size_t i = pixel.size(); i-- > 0;) {
      tile = tile * divide_up<u64>(axes_[i], tile_.extents[i]) + (pixel[i] - 1) / tile_.extents[i];
    }
    check(check_fits_tiles(fits_, bytes_.size(), checked_tiles_ + 1, tile + 1));
    checked_tiles_ = std::max(checked_tiles_, tile + 1);
  }

  // cfitsio may read the last block whole, even if a camera left out its padding or the file is cut
  // off. The read is then tried again on a padded copy.
  int read_plain(u8* to, long pixels, void* blank) {
    constexpr u64 block_bytes = 2880;
    if (u64(pixels) > stored_pixels_) refuse_cut_off();
    stored_pixels_ -= pixels;
    for (;;) {
      int status = 0;
      int any_blank = 0;
      fits_read_pix(fits_, type_.code, corner_.data(), pixels, blank, to, &any_blank, &status);
      const u64 partial = bytes_.size() % block_bytes;
      if (status == 0 || partial == 0) return status;
      bytes_.pad_to(bytes_.size() - partial + block_bytes);
      open_at(hdu_);
    }
  }

  std::span<const u8> read_band(std::span<u8> room) {
    if (corner_.back() > axes_.back()) return {};
    std::vector<long> last = corner_;
    last[0] = axes_[0];
    last[1] = std::min(corner_[1] + band_rows_ - 1, axes_[1]);
    const long pixels = axes_[0] * (last[1] - corner_[1] + 1);
    const std::span<u8> band = band_.place(room, pixels * size_of(type_.dtype));
    float narrow_nan = NAN;
    double wide_nan = NAN;
    void* nan = type_.code == TFLOAT ? static_cast<void*>(&narrow_nan) : &wide_nan;
    void* blank = has_blanks_ ? nan : nullptr;
    int status = 0;
    if (is_compressed_) {
      check_tiles_to(last);
      int any_blank = 0;
      std::vector<long> steps(axes_.size(), 1);
      fits_read_subset(fits_, type_.code, corner_.data(), last.data(), steps.data(), blank,
                       band.data(), &any_blank, &status);
    } else {
      status = read_plain(band.data(), pixels, blank);
    }
    check(status);
    corner_[1] = last[1] + 1;
    for (std::size_t i = 1; i + 1 < axes_.size() && corner_[i] > axes_[i]; ++i) {
      corner_[i] = 1;
      ++corner_[i + 1];
    }
    return band;
  }

  InputFile& file_;
  SeekableFile bytes_;
  fitsfile* fits_ = nullptr;
  int hdu_ = 0;
  u64 stored_pixels_ = 0;  // still to come in the file, unless they are compressed
  bool is_compressed_ = false;
  Extents tile_;  // fastest first
  u64 checked_tiles_ = 0;
  bool has_blanks_ = false;
  NumberConversion conversion_;  // of pixels that are neither compressed nor blank
  int bitpix_ = 0;
  FitsType type_ = fits_float64;
  std::vector<long> axes_;
  std::vector<long> corner_;  // of the next band, counted from 1
  long band_rows_ = 1;
  PieceMemory band_;
  std::span<const u8> first_;
};

// An image is called NAME or NAME,VERSION. Writers often leave EXTVER out, and then the images of
// one name count from 1 in their order.
FileContents read_fits(InputFile& file, const FileSettings& /*settings*/,
                       const ReadRequest& /*request*/) {
  libcfitsio.load_for(file);
  struct Namesakes {
    u64 count = 0;
    u64 seen = 0;
    bool have_versions = false;
  };
  const std::vector<FitsImage> images = FitsDecoder(file).images();
  std::map<std::string, Namesakes> by_name;
  for (const FitsImage& image : images) {
    Namesakes& namesakes = by_name[in_lower_case(image.name)];
    ++namesakes.count;
    namesakes.have_versions |= image.version != 1;
  }
  FileContents contents{.datasets = {}, .dataset_noun = "image", .first_is_default = true};
  for (const FitsImage& image : images) {
    Namesakes& namesakes = by_name[in_lower_case(image.name)];
    const double version = namesakes.have_versions ? image.version : double(++namesakes.seen);
    const std::string name = image.name.empty() && image.hdu == 0 ? "primary" : image.name;
    const std::string full_name = name + "," + number_text(version);
    const auto open = [&file, hdu = image.hdu] {
      return std::make_shared<FitsDecoder>(file)->open(hdu);
    };
    const bool is_shared = namesakes.count > 1 && !image.name.empty();
    contents.datasets.push_back(
        {{is_shared ? full_name : image.name, {name, full_name}, u64(image.hdu)}, {{{}, open}}});
  }
  return contents;
}

const LibraryReader fits_reader("FITS", read_fits);

}  // namespace
}  // namespace headrace::detail
