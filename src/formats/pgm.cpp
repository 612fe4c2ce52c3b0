// Parses PGM headers, and decodes their pixels a piece at a time.
#include "formats/pgm.hpp"

#include <algorithm>
#include <cctype>
#include <cstdio>
#include <headrace/error.hpp>
#include <string>

#include "base/text.hpp"
#include "formats/picture.hpp"
#include "formats/stored_samples.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_pgm_header_bytes = u64{1} << 20;

// Gives the most significant byte first, as the binary form has it.
class PgmDecoder : public Decoder {
 public:
  explicit PgmDecoder(InputFile& file) : file_(file), picture_(read_header()) {
    if (left_ / (is_plain_ ? 2 : 1) > file_.remaining().value_or(left_)) refuse_cut_off();
  }

  const Picture& picture() const { return picture_; }
  u32 max_value() const { return u32(max_value_); }

  std::span<const u8> next(std::span<u8> room) override {
    try {
      if (left_ == 0 && !start_next_picture()) return {};
      piece_ = memory_.place(room, std::min(left_, PieceMemory::bytes_for(room) / 2 * 2));
      if (is_plain_) {
        read_plain();
      } else {
        read_binary();
      }
    } catch (const InputError&) {
      // A stop looks like the file's end.
      if (file_.interrupted()) return {};
      throw;
    }
    left_ -= piece_.size();
    return piece_;
  }

 private:
  [[noreturn]] void refuse_cut_off() const {
    file_.refuse("is cut off in frame " + number_text(frame_) + "; copy or save it again");
  }

  int peek_byte() {
    const std::string_view next = file_.peek(1);
    return next.empty() ? EOF : u8(next[0]);
  }

  void advance() {
    if (header_bytes_ && ++*header_bytes_ > max_pgm_header_bytes) {
      file_.refuse("has a header past the limit of " + bytes_text(max_pgm_header_bytes) +
                   " in frame " + number_text(frame_) + "; save it again");
    }
    file_.skip(1);
  }

  // Up to the end of its line, which then counts as a blank.
  void skip_comment() {
    if (peek_byte() != '#') return;
    while (peek_byte() != '\n' && peek_byte() != '\r' && peek_byte() != EOF) advance();
  }

  void skip_blanks() {
    for (skip_comment(); std::isspace(peek_byte()) != 0; skip_comment()) advance();
  }

  u64 read_number(const char* what, u64 least, u64 most) {
    skip_blanks();
    if (peek_byte() == EOF) refuse_cut_off();
    const bool has_digit = std::isdigit(peek_byte()) != 0;
    u64 number = 0;
    for (; std::isdigit(peek_byte()) != 0 && number <= most; advance()) {
      number = number * 10 + (peek_byte() - '0');
    }
    const bool ends = peek_byte() == EOF || peek_byte() == '#' || std::isspace(peek_byte()) != 0;
    if (!has_digit || !ends || number < least || number > most) {
      file_.refuse(std::string("has ") + what + " in frame " + number_text(frame_) +
                   " that is no whole number from " + number_text(least) + " to " +
                   number_text(most) + "; save it again");
    }
    return number;
  }

  Picture read_header() {
    const char kind = file_.peek(2)[1];
    if (kind == '3' || kind == '6') refuse_colours(file_);
    if (kind != '2' && kind != '5') {
      file_.refuse(std::string("is a Netpbm file of the kind P") + kind + "; save it as PGM");
    }
    header_bytes_ = file_.skip(2);
    is_plain_ = kind == '2';
    Picture picture;
    picture.columns = read_number("a width", 1, max_samples);
    picture.rows = read_number("a height", 1, max_samples);
    max_value_ = read_number("a greatest value", 1, 65535);
    picture.dtype = max_value_ > 255 ? Dtype::uint16 : Dtype::uint8;
    check_size(file_, picture);
    // Exactly one whitespace byte ends the header, since the first pixel may have a whitespace's
    // value.
    skip_comment();
    advance();
    header_bytes_.reset();
    left_ = picture.bytes();
    return picture;
  }

  bool start_next_picture() {
    skip_blanks();
    if (peek_byte() == EOF) return false;
    if (!is_netpbm(file_)) {
      file_.refuse("goes on after frame " + number_text(frame_) +
                   " with what is no PGM picture; check its header");
    }
    ++frame_;
    check_alike(file_, picture_, read_header(), frame_);
    return true;
  }

  void read_binary() {
    if (file_.read(piece_.data(), piece_.size()) != piece_.size()) refuse_cut_off();
    if (max_value_ == 255 || max_value_ == 65535) return;
    u16 most = 0;
    if (picture_.dtype == Dtype::uint8) {
      most = std::ranges::max(piece_);
    } else {
      for (std::size_t i = 0; i < piece_.size() / 2; ++i) {
        most = std::max(most, u16(256 * piece_[2 * i] + piece_[2 * i + 1]));
      }
    }
    if (most <= max_value_) return;
    file_.refuse("has a pixel of " + number_text(most) + " in frame " + number_text(frame_) +
                 ", above its greatest value of " + number_text(max_value_) +
                 "; correct its header, or save it with the most significant byte first");
  }

  void read_plain() {
    for (auto to = piece_.begin(); to != piece_.end();) {
      const u64 pixel = read_number("a pixel", 0, max_value_);
      if (picture_.dtype == Dtype::uint16) *to++ = u8(pixel >> 8);
      *to++ = u8(pixel);
    }
  }

  InputFile& file_;
  u64 frame_ = 0;
  std::optional<u64> header_bytes_;  // so far, while one is being read
  bool is_plain_ = false;
  u64 max_value_ = 0;
  u64 left_ = 0;  // bytes of this frame
  Picture picture_;
  PieceMemory memory_;
  std::span<u8> piece_;
};

}  // namespace

bool is_netpbm(InputFile& file) {
  if (!file.starts_with("P")) return false;
  const std::string_view start = file.peek(4);
  if (start.size() < 4 || start[1] < '1' || start[1] > '7') return false;
  // The next bytes distinguish it from raw samples, and from a table's header such as "P1 P2".
  if (start[2] == '#' || start == "P7\nW") return true;
  const u8 next = start[3];
  return std::isspace(u8(start[2])) != 0 &&
         (std::isdigit(next) != 0 || std::isspace(next) != 0 || next == '#');
}

FileContents read_pgm(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  const auto decoder = std::make_shared<PgmDecoder>(file);
  StoredArray array = pictures(decoder->picture(), std::nullopt, decoder);
  array.big_endian = true;
  array.full_scale = decoder->max_value();
  return single_part(array);
}

}  // namespace headrace::detail
