// Validates FITS header cards, checksums and compressed tiles.
#include "formats/libraries/fits_checks.hpp"

#include <endian.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/memory.hpp"
#include "base/record_type.hpp"
#include "base/text.hpp"
#include "formats/libraries/fits_tiles.hpp"

extern "C" {
#include <fitsio2.h>
}

namespace headrace::detail {

HEADRACE_IMPORT(libcfitsio, uncompress2mem_from_mem);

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

// cfitsio allocates memory by a table's count of columns. After a bad card it uses a count that it
// has not read, so the mandatory cards are checked first.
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

template <class Word>
std::vector<Word> read_tile(fitsfile* fits, int column, u64 row, u64 length, int& status) {
  std::vector<Word> words(length);
  fits_read_col(fits, sizeof(Word) == 1 ? TBYTE : TSHORT, column, LONGLONG(row), 1,
                LONGLONG(length), nullptr, words.data(), nullptr, &status);
  return words;
}

// cfitsio would grow its buffer until the stream ends, and take the pixels' type from its length.
bool is_whole_gzip(std::vector<u8> tile, u64 pixels, u64 pixel_bytes, bool has_floats) {
  std::size_t capacity = pixels * sizeof(double);
  const Memory unpacked = reserve_pages(capacity);
  char* to = reinterpret_cast<char*>(unpacked.get());
  std::size_t bytes = 0;
  int status = 0;
  uncompress2mem_from_mem(reinterpret_cast<char*>(tile.data()), tile.size(), &to, &capacity,
                          nullptr, &bytes, &status);
  return status == 0 && (bytes == pixels * pixel_bytes || (!has_floats && bytes <= pixels * 4));
}

bool is_whole_tile(fitsfile* fits, int column, u64 row, u64 length, int& status) {
  const FITSfile& hdu = *fits->Fptr;
  const u64 pixels = pixels_of_tile(hdu, row);
  if (column == hdu.cn_uncompressed) return length == pixels;
  const auto bytes = [&] { return read_tile<u8>(fits, column, row, length, status); };
  // Floats that could not be quantized lie in a column of their own.
  const bool is_gzip_fallback = column == hdu.cn_gzip_data;
  const bool has_floats =
      is_gzip_fallback || (hdu.zbitpix < 0 && hdu.quantize_level == unquantized);
  if (is_gzip_fallback || hdu.compress_type == GZIP_1 || hdu.compress_type == GZIP_2) {
    const u64 pixel_bytes = has_floats || hdu.zbitpix > 0 ? std::abs(hdu.zbitpix) / 8 : 4;
    return is_whole_gzip(bytes(), pixels, pixel_bytes, has_floats);
  }
  if (has_floats) return false;
  if (hdu.compress_type == RICE_1) {
    return is_whole_rice(bytes(), pixels, hdu.rice_blocksize, hdu.rice_bytepix);
  }
  if (hdu.compress_type == HCOMPRESS_1) return is_whole_hcompress(bytes(), pixels);
  return hdu.compress_type == PLIO_1 &&
         is_whole_plio(read_tile<i16>(fits, column, row, length, status), pixels);
}

// The FITS checksum: the ones' complement sum of big-endian words. Missing padding counts as 0.
u32 sum_of(const InputFile& file, const SeekableFile& bytes, u64 first, u64 end, u64 sum = 0) {
  std::vector<u32> words(u64{1} << 16);
  for (u64 at = first; at < end && !file.interrupted(); at += 4 * words.size()) {
    std::ranges::fill(words, 0);
    if (pread(bytes.descriptor(), words.data(), std::min(4 * words.size(), end - at), off_t(at)) <
        0) {
      file.refuse("cannot be read: " + last_error());
    }
    for (const u32 word : words) sum += be32toh(word);
    while (sum >> 32U != 0) sum = u32(sum) + (sum >> 32U);
  }
  return u32(sum);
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

FitsHeader check_fits_sums(const InputFile& file, const SeekableFile& bytes, const FitsSums& sums) {
  constexpr u64 block_bytes = 2880;
  const bool has_datasum = !trimmed(sums.datasum).empty();
  const bool has_checksum = !trimmed(sums.checksum).empty();
  // A file that is cut off cannot be added up, and ends in an error after its whole frames.
  if ((!has_datasum && !has_checksum) || sums.end >= bytes.size() + block_bytes) {
    return FitsHeader::as_written;
  }
  const u32 data = sum_of(file, bytes, sums.data, sums.end);
  const bool is_header_intact =
      !has_checksum || sum_of(file, bytes, sums.header, sums.data, data) == ~0U;
  if (has_datasum ? to_number<double>(sums.datasum) == data : is_header_intact) {
    return is_header_intact ? FitsHeader::as_written : FitsHeader::edited;
  }
  file.refuse(std::string(sums.end > bytes.size() ? "is cut off" : "is damaged") +
              ": its image fails its " + (has_datasum ? "DATASUM" : "CHECKSUM") +
              "; copy it again, or renew the sums if it was changed on purpose");
}

int check_fits_tiles(fitsfile* fits, u64 file_bytes, u64 first, u64 last) {
  const FITSfile& hdu = *fits->Fptr;
  // cfitsio adds the tile's number to this, and looks the sum up in a table.
  if (hdu.dither_seed < 0 || hdu.dither_seed > int(max_samples)) return DATA_DECOMPRESSION_ERR;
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
      const bool is_whole = length == 0 || is_whole_tile(fits, column, row, length, status);
      if (status != 0) return status;
      if (!is_whole) return DATA_DECOMPRESSION_ERR;
    }
  }
  return 0;
}

}  // namespace headrace::detail
