// Reads a variable's header in version 4, or its tags in version 5.
#include "formats/libraries/matlab_element.hpp"

#include <endian.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace headrace::detail {

Inflater unpacked(const InputFile& file, const MatElement& element) {
  return Inflater(
      [stream = stretch_decoder(file, {element.content}, {})] { return stream->next(); });
}

MatElement mat_element_at(const InputFile& file, u64 at, bool is_version_4) {
  using enum Dtype;
  bool big_endian = false;
  std::vector<u8> head;  // the unpacked start of a compressed element
  const auto word = [&](u64 position) -> u64 {
    u32 value = 0;
    if (head.empty()) file.read_at(position, reinterpret_cast<u8*>(&value), sizeof value);
    if (position + sizeof value <= head.size()) std::memcpy(&value, &head[position], sizeof value);
    return big_endian ? be32toh(value) : value;
  };
  if (is_version_4) {
    constexpr std::array by_digit{float64, float32, int32, int16, uint16, uint8};
    big_endian = word(at) >= 1000;
    const Dtype stored = by_digit[std::min<u64>(word(at) / 10 % 10, by_digit.size() - 1)];
    const u64 bytes = std::min(word(at + 4) * word(at + 8), u64{1} << 56) * size_of(stored);
    const u64 start = at + 20 + word(at + 16);
    return {
        {start, word(at + 12) != 0 ? 2 * bytes : bytes}, false, big_endian, {start, bytes}, stored};
  }
  constexpr u64 compressed = 15;
  constexpr std::array<std::optional<Dtype>, 14> by_code{
      {{}, int8, uint8, int16, uint16, int32, uint32, float32, {}, float64, {}, {}, int64, uint64}};
  big_endian = word(124) >> 16U != ('M' << 8U | 'I');
  MatElement element{{at + 8, word(at + 4)}, word(at) == compressed, big_endian};
  if (element.is_compressed) {
    libz.load_for(file);
    head.resize(1024);
    unpacked(file, element).read(head);
    at = 0;
  }
  // The flags, the shape and the name come first. One of up to 4 bytes shares its tag's 8.
  at += 8;
  for (u32 part = 0; part < 3; ++part)
    at += 8 + (word(at) >> 16U != 0 ? 0 : round_up<u64>(word(at + 4), 8));
  element.samples = {at + 8, word(at + 4)};
  if (word(at) < by_code.size()) element.stored = by_code[word(at)];
  return element;
}

}  // namespace headrace::detail
