// A TIFF file in libtiff: what its current page says, and that page's strips or tiles.
#pragma once

#include <tiffio.h>

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/libraries/imagej.hpp"
#include "formats/libraries/seekable_file.hpp"
#include "formats/libraries/tiff_stack.hpp"
#include "formats/picture.hpp"

namespace headrace::detail {

// How a page's pixels are stored.
struct TiffLayout {
  Picture picture;
  Picture piece;  // a tile, or a strip
  bool is_tiled = false;
  u32 bits = 0;

  bool operator==(const TiffLayout&) const = default;
  bool is_packed() const { return bits % 8 != 0; }
  // A packed row starts a new byte.
  u64 stored_row_bytes() const { return (piece.columns * bits + 7) / 8; }
};

// The errors that libtiff has reported since this was last cleared.
struct TiffProblem {
  std::string first;
  bool is_decoding = false;
  bool lacks_offsets = false;  // libtiff then fills the page's list up with zeros
};

class TiffFile {
 public:
  // Starts at the first page. Throws `InputError`, as do most members.
  explicit TiffFile(InputFile& file);
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  u64 size() const { return bytes_.size(); }
  bool is_big_endian() const;
  const ImageJMetadata& imagej() const { return imagej_; }

  // Each is false if the page cannot be reached.
  bool go_to_next_page();
  bool go_to(u64 directory);
  u64 directory() const;
  bool is_last_page() const;

  PageTexts texts() const;
  TiffLayout layout() const;
  bool is_preview() const;
  // MetaMorph's STK and tifffile's truncated stacks would pass for their first frame.
  bool hides_frames() const;
  bool is_compressed() const;
  bool is_sparse() const;
  // Where the pieces start, if they follow one another and need no decoding. Otherwise 0.
  u64 plain_offset(const TiffLayout& layout) const;

  // Reads a strip or a tile, of which the picture uses the first `needed` bytes.
  void read_piece(u32 piece, std::span<u8> to, u64 needed);

  // Errors name this frame, and nothing that libtiff has said before.
  void start_frame(u64 frame);
  [[noreturn]] void refuse_damaged() const;

 private:
  template <class T>
  T field(u32 tag, T absent = {}) const;
  bool is_tiled() const;
  u32 pieces() const;
  bool is_unwritten(u32 piece) const;
  bool holds_plain_pixels(u32 piece, u64 bytes) const;
  bool has_grey_palette() const;
  void check_deflated(u32 piece, std::span<const u8> pixels);

  const InputFile& file_;
  SeekableFile bytes_;
  TiffProblem problem_;
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_;
  ImageJMetadata imagej_;
  u64 frame_ = 0;
  std::vector<u8> packed_;
};

}  // namespace headrace::detail
