// Escapes text for JSON, and validates its UTF-8.
#include "formats/json.hpp"

#include <array>
#include <bit>
#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail {
namespace {

// The bytes of the UTF-8 character that `text` starts with, or 0 if it starts with none.
u32 character_bytes(std::string_view text) {
  const u32 length = std::countl_one(u8(text[0]));
  if (length == 0) return 1;
  if (length == 1 || length > 4 || length > text.size()) return 0;
  u32 code = u8(text[0]) & 0x7FU >> length;
  for (const u8 byte : text.substr(1, length - 1)) {
    if (byte >> 6 != 2) return 0;
    code = code << 6 | (byte & 0x3FU);
  }
  constexpr std::array least{0x80U, 0x800U, 0x10000U};
  const bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;
  return code >= least.at(length - 2) && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

}  // namespace

std::string json_string(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  std::string json = "\"";
  while (!text.empty()) {
    const u8 first = text[0];
    const u32 length = character_bytes(text);
    if (length == 0 || first < ' ') {
      json += {'\\', 'u', '0', '0', hex[first / 16], hex[first % 16]};
    } else {
      if (first == '"' || first == '\\') json += '\\';
      json += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return json + '"';
}

}  // namespace headrace::detail
