#include "images/fits_checks.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "plan/record_type.hpp"
#include "plan/text.hpp"
#include "stream/memory.hpp"

extern "C" {
#include <fitsio2.h>
}

namespace headrace::detail {
namespace {

constexpr u64 card_bytes = 80;
constexpr float unquantized = 9999;  // as cfitsio marks it
constexpr u64 max_fits_header_bytes = u64{16} << 20;

struct Card {
  std::string key;  // in lower case
  std::string value;

  bool is_numbered(std::string_view stem) const {
    return key.starts_with(stem) && to_number<u32>(key.substr(stem.size()));
  }
  bool has(const char* word) const { return value.find(word) != std::string::npos; }
  bool is_count() const {
    const double number = to_number<double>(value).value_or(0);
    return number >= 1 && number <= double(max_samples);
  }
};

// Empty at the file's end.
std::optional<Card> card_at(const SeekableFile& bytes, u64 offset) {
  std::array<char, FLEN_CARD> text{};
  if (pread(bytes.descriptor(), text.data(), card_bytes, off_t(offset)) != card_bytes) return {};
  std::array<char, FLEN_CARD> key{};
  std::array<char, FLEN_CARD> value{};
  int length = 0;
  int status = 0;
  fits_get_keyname(text.data(), key.data(), &length, &status);
  fits_parse_value(text.data(), value.data(), nullptr, &status);
  return Card{in_lower_case(key.data()), value.data()};
}

// cfitsio allocates for the columns, and after a bad card for a count that it has not read.
void check_table_cards(const InputFile& file, const SeekableFile& bytes, u64 offset) {
  constexpr i64 any = std::numeric_limits<i64>::max();
  constexpr std::array<std::pair<const char*, i64>, 7> greatest{{{"bitpix", 8},
                                                                 {"naxis", 2},
                                                                 {"naxis1", any},
                                                                 {"naxis2", any},
                                                                 {"pcount", any},
                                                                 {"gcount", 1},
                                                                 {"tfields", 999}}};
  for (const auto& [key, most] : greatest) {
    const Card card = card_at(bytes, offset += card_bytes).value_or(Card{});
    const i64 count = to_number<i64>(card.value).value_or(-1);
    if (card.key == key && count >= 0 && count <= most) continue;
    file.refuse("has a table whose " + in_quotes(key) + " is " +
                (card.key == key ? in_quotes(card.value) : "missing") +
                ", which FITS does not allow; copy or save it again");
  }
}

// Tiles at an edge are smaller.
u64 pixels_of_tile(const FITSfile& hdu, u64 row) {
  u64 pixels = 1;
  u64 place = row - 1;
  for (int axis = 0; axis < hdu.zndim; ++axis) {
    const u64 length = hdu.znaxis[axis];
    const u64 step = hdu.tilesize[axis];
    pixels *= std::min(step, length - place % divide_up(length, step) * step);
    place /= divide_up(length, step);
  }
  return pixels;
}

int check_compressed(fitsfile* fits, u64 row, u64 length) {
  const FITSfile& hdu = *fits->Fptr;
  // cfitsio reads whole floats from such a tile, whatever it has unpacked.
  const bool has_floats = hdu.zbitpix < 0 && hdu.quantize_level == unquantized;
  if (hdu.compress_type != GZIP_1 && hdu.compress_type != GZIP_2) {
    return has_floats ? DATA_DECOMPRESSION_ERR : 0;
  }
  std::vector<char> packed(length);
  int status = 0;
  fits_read_col(fits, TBYTE, hdu.cn_compressed, LONGLONG(row), 1, LONGLONG(length), nullptr,
                packed.data(), nullptr, &status);
  const u64 pixels = pixels_of_tile(hdu, row);
  std::size_t room = pixels * sizeof(double);
  const Memory tile = reserve_pages(room);
  char* to = reinterpret_cast<char*>(tile.get());
  std::size_t bytes = 0;
  uncompress2mem_from_mem(packed.data(), length, &to, &room, nullptr, &bytes, &status);
  const bool is_short = has_floats && bytes < pixels * (-hdu.zbitpix / 8);
  return status == 0 && is_short ? DATA_DECOMPRESSION_ERR : status;
}

}  // namespace

void check_fits_header(const InputFile& file, const SeekableFile& bytes, u64 offset) {
  std::optional<Card> card = card_at(bytes, offset);
  if (!card || (card->key != "simple" && card->key != "xtension")) return;
  if (card->has("TABLE") || card->has("DUMP")) check_table_cards(file, bytes, offset);
  bool is_compressed = false;
  bool is_rice = false;
  std::optional<Card> bad_size;
  std::optional<Card> bad_block;
  for (u64 at = card_bytes; (card = card_at(bytes, offset + at)) && card->key != "end";) {
    at += card_bytes;
    if (at >= max_fits_header_bytes) {
      file.refuse("has a FITS header past the limit of " + bytes_text(max_fits_header_bytes) +
                  "; copy or save it again");
    }
    is_compressed |= card->key == "zimage";
    is_rice |= card->key == "zcmptype" && card->has("RICE");
    if (card->is_count()) continue;
    if (card->is_numbered("ztile") || card->is_numbered("znaxis")) bad_size = card;
    if (card->key == "zval1") bad_block = card;
  }
  if (is_rice && !bad_size) bad_size = bad_block;
  if (!is_compressed || !bad_size) return;
  file.refuse("has a compressed image whose " + in_quotes(bad_size->key) + " is " +
              in_quotes(bad_size->value) + ", not from 1 to " + number_text(max_samples) +
              "; copy or save it again");
}

int check_fits_tiles(fitsfile* fits, u64 file_bytes, u64 first, u64 last) {
  const FITSfile& hdu = *fits->Fptr;
  int status = 0;
  for (u64 row = first; row <= last; ++row) {
    for (const int column : {hdu.cn_compressed, hdu.cn_gzip_data, hdu.cn_uncompressed}) {
      if (column < 1) continue;
      LONGLONG length = 0;
      LONGLONG offset = 0;
      if (fits_read_descriptll(fits, column, LONGLONG(row), &length, &offset, &status) != 0) {
        return status;
      }
      if (u64(length) > file_bytes || u64(offset) > file_bytes) return END_OF_FILE;
      if (column == hdu.cn_uncompressed && u64(length) > pixels_of_tile(hdu, row))
        return DATA_DECOMPRESSION_ERR;
      if (column == hdu.cn_compressed && length != 0) status = check_compressed(fits, row, length);
      if (status != 0) return status;
    }
  }
  return 0;
}

}  // namespace headrace::detail
