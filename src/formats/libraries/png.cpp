// Grey PNG pictures through libpng. Pixels keep their stored values.
#include <png.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <exception>

#include "base/memory.hpp"
#include "formats/file_formats.hpp"
#include "formats/libraries/shared_library.hpp"
#include "formats/picture.hpp"

namespace headrace::detail {
namespace {

constinit SharedLibrary libpng(HEADRACE_LIBPNG);
// NOLINTBEGIN(readability-identifier-naming)
HEADRACE_IMPORT(libpng, png_create_info_struct, png_create_read_struct, png_destroy_read_struct,
                png_get_IHDR, png_get_PLTE, png_get_error_ptr, png_read_end, png_read_info,
                png_read_row, png_read_update_info, png_set_interlace_handling, png_set_packing,
                png_set_read_fn, png_set_strip_alpha, png_set_user_limits);
// NOLINTEND(readability-identifier-naming)

// A PNG holds one picture, which is a single record, so it is decoded whole.
class PngDecoder : public Decoder {
 public:
  explicit PngDecoder(InputFile& file)
      : file_(file),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](auto, auto) {})),
        info_(png_create_info_struct(png_)) {}
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): the library was loaded before this was made.
  ~PngDecoder() override { png_destroy_read_struct(&png_, &info_, nullptr); }

  StoredArray open() {
    u32 columns = 0;
    u32 rows = 0;
    int bits = 0;
    int colours = 0;
    guarded([&] {
      png_set_read_fn(png_, nullptr, read);
      png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
      png_read_info(png_, info_);
      png_get_IHDR(png_, info_, &columns, &rows, &bits, &colours, nullptr, nullptr, nullptr);
    });
    if (is_animated_) file_.refuse("is an animation; save its frames as TIFF");
    const bool has_palette = colours == PNG_COLOR_TYPE_PALETTE;
    if (!has_palette && (colours & PNG_COLOR_MASK_COLOR) != 0) refuse_colours(file_);
    const Picture picture{bits == 16 ? Dtype::uint16 : Dtype::uint8, rows, columns};
    check_size(file_, picture);
    memory_ = reserve_pages(picture.bytes());
    pixels_ = {memory_.get(), picture.bytes()};
    guarded([&] {
      png_set_packing(png_);
      png_set_strip_alpha(png_);
      const int passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
      for (u64 row = 0; row < u64{rows} * passes; ++row) {
        png_read_row(png_, &pixels_[row % rows * picture.row_bytes()], nullptr);
      }
      png_read_end(png_, nullptr);
    });
    StoredArray array = pictures(picture, 1, nullptr);
    array.big_endian = bits == 16;
    if (has_palette) look_up_greys();
    if (!has_palette && bits < 8) array.full_scale = (1U << u32(bits)) - 1;
    return array;
  }

  std::span<const u8> next(std::span<u8> /*room*/) override { return std::exchange(pixels_, {}); }

 private:
  static PngDecoder& of(png_structp png) {
    return *static_cast<PngDecoder*>(png_get_error_ptr(png));
  }

  [[noreturn]] static void fail(png_structp png, const char* message) {
    PngDecoder& self = of(png);
    std::snprintf(self.problem_.data(), self.problem_.size(), "%s", message);
    std::longjmp(self.on_failure_, 1);
  }

  static void read(png_structp png, u8* to, std::size_t bytes) {
    PngDecoder& self = of(png);
    u64 got = 0;
    try {
      got = self.file_.read(to, bytes);
    } catch (...) {
      self.read_error_ = std::current_exception();
    }
    if (got < bytes) fail(png, "the file ends");
    // A chunk's length and its name are read together.
    self.is_animated_ |=
        bytes == 8 && std::ranges::equal(std::span(to, bytes).last(4), std::string_view("acTL"));
  }

  // libpng leaves `calls` by a jump, so they must own nothing.
  template <class Calls>
  void guarded(const Calls& calls) {
    if (setjmp(on_failure_) == 0) return calls();
    if (read_error_) std::rethrow_exception(read_error_);
    file_.refuse("is a PNG picture that is cut off or damaged (libpng says " +
                 in_quotes(problem_.data()) + "); copy or save it again");
  }

  void look_up_greys() {
    png_colorp palette = nullptr;
    int count = 0;
    png_get_PLTE(png_, info_, &palette, &count);
    for (u8& pixel : pixels_) {
      if (pixel >= count) file_.refuse("has a pixel that its palette lacks; save it again");
      const png_color colour = palette[pixel];
      if (colour.red != colour.green || colour.red != colour.blue) refuse_colours(file_);
      pixel = colour.red;
    }
  }

  InputFile& file_;
  std::jmp_buf on_failure_{};
  std::array<char, 200> problem_{};
  std::exception_ptr read_error_;
  bool is_animated_ = false;
  png_structp png_;
  png_infop info_;
  Memory memory_;
  std::span<u8> pixels_;
};

FileContents read_png(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  libpng.load_for(file);
  const auto decoder = std::make_shared<PngDecoder>(file);
  StoredArray array = decoder->open();
  array.decoder = decoder;
  return single_part(array);
}

const LibraryReader png_reader("PNG", read_png);

}  // namespace
}  // namespace headrace::detail
