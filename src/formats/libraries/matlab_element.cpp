// Reads a variable's header in version 4, or follows its tags in version 5.
#include "formats/libraries/matlab_element.hpp"

#include <endian.h>

#include <algorithm>
#include <array>

namespace headrace::detail {

MatElement mat_element_at(const InputFile& file, u64 at, bool is_version_4) {
  using enum Dtype;
  bool big_endian = false;
  const auto word = [&](u64 position) -> u64 {
    u32 value = 0;
    file.read_at(position, reinterpret_cast<u8*>(&value), sizeof value);
    return big_endian ? be32toh(value) : value;
  };
  if (is_version_4) {
    constexpr std::array by_digit{float64, float32, int32, int16, uint16, uint8};
    big_endian = word(at) >= 1000;
    const Dtype stored = by_digit[std::min<u64>(word(at) / 10 % 10, by_digit.size() - 1)];
    const u64 bytes = std::min(word(at + 4) * word(at + 8), u64{1} << 56) * size_of(stored);
    const u64 parts = word(at + 12) != 0 ? 2 : 1;
    return {{at + 20 + word(at + 16), parts * bytes}, false, big_endian, stored};
  }
  constexpr u64 compressed = 15;
  big_endian = word(124) >> 16U != ('M' << 8U | 'I');
  return {{at + 8, word(at + 4)}, word(at) == compressed, big_endian};
}

MatStream::MatStream(const InputFile& file, const MatElement& element)
    : file_(file), element_(element), position_(element.content.start) {
  if (!element.is_compressed) return;
  inflater_.emplace([&file, packed = stretch_decoder(file, {element.content}, {})] {
    return file.interrupted() ? std::span<const u8>() : packed->next({});
  });
}

u64 MatStream::read(std::span<u8> to) {
  const u64 left = element_.content.bytes - (position_ - element_.content.start);
  const u64 got = has_failed_ ? 0
                  : inflater_ ? inflater_->read(to)
                              : file_.read_at(position_, to.data(), std::min<u64>(to.size(), left));
  position_ += got;
  has_failed_ |= got != to.size();
  return got;
}

void MatStream::skip_to(u64 position) {
  if (!inflater_) {
    has_failed_ |= position - element_.content.start > element_.content.bytes;
    if (!has_failed_) position_ = position;
    return;
  }
  std::vector<u8> passed(std::min<u64>(position - position_, 65536));
  while (position_ < position && !has_failed_) {
    read(std::span(passed).first(std::min<u64>(position - position_, passed.size())));
  }
}

u32 MatStream::read_word() {
  u32 word = 0;
  read({reinterpret_cast<u8*>(&word), sizeof word});
  return element_.big_endian ? be32toh(word) : word;
}

// An element of up to 4 bytes has its type and its length in one word.
MatStream::Tag MatStream::read_tag() {
  const u32 first = read_word();
  if (first >> 16U != 0) return {first & 0xFFFFU, std::min(first >> 16U, 4U), position_ + 4};
  const u64 bytes = read_word();
  return {first, bytes, position_ + round_up<u64>(bytes, 8)};
}

void MatStream::skip_elements(u64 count) {
  for (; count != 0 && !has_failed_; --count) skip_to(read_tag().end);
}

std::optional<Dtype> MatStream::find(const MatArray& array, bool imaginary) {
  using enum Dtype;
  if (const std::optional<Dtype> stored = element_.version_4_type) {
    if (imaginary) skip_to(position_ + element_.content.bytes / 2);
    return stored;
  }
  // An array has its flags, its shape and its name. A struct then has its fields' names, after
  // their length.
  const auto skip_header = [&] {
    constexpr u32 struct_class = 2;
    const u64 end = read_tag().end;
    const bool is_struct = read_word() % 256 == struct_class;
    skip_to(std::max(end, position_));
    skip_elements(is_struct ? 4 : 2);
  };
  if (inflater_) read_tag();
  skip_header();
  for (const u64 place : array.path) {
    skip_elements(place);
    read_tag();
    skip_header();
  }
  skip_elements(imaginary ? 1 : 0);
  constexpr std::array<std::optional<Dtype>, 14> by_code{
      {{}, int8, uint8, int16, uint16, int32, uint32, float32, {}, float64, {}, {}, int64, uint64}};
  const Tag tag = read_tag();
  const std::optional<Dtype> stored = tag.type < by_code.size() ? by_code[tag.type] : std::nullopt;
  if (has_failed_ || !stored || tag.bytes / size_of(*stored) != array.samples) return std::nullopt;
  return stored;
}

}  // namespace headrace::detail
