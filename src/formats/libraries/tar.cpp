// Parses ustar headers, with the long names and sizes of pax and of GNU tar.
#include "formats/libraries/tar.hpp"

#include <charconv>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr u64 tar_block = 512;

std::string tar_text(std::string_view field) {
  return std::string(field.substr(0, field.find('\0')));
}

// In octal, or in binary after a byte of 0x80.
u64 tar_number(std::string_view field) {
  u64 number = 0;
  if (field[0] == '\x80') {
    for (const u8 byte : field.substr(1)) number = number << 8U | byte;
  } else {
    field = trimmed(field);
    std::from_chars(field.begin(), field.end(), number, 8);
  }
  return number;
}

// A pax header has lines of LENGTH KEY=VALUE.
std::string pax_value(const std::string& lines, const std::string& key) {
  const std::size_t at = lines.find(" " + key + "=");
  if (at == std::string::npos) return "";
  const std::size_t start = at + key.size() + 2;
  return lines.substr(start, lines.find('\n', start) - start);
}

}  // namespace

std::string text_in(const InputFile& file, Stretch stretch) {
  constexpr u64 most_bytes = u64{64} << 20;
  if (stretch.bytes > most_bytes) {
    file.refuse("has " + bytes_text(stretch.bytes) + " of metadata, past the limit of " +
                bytes_text(most_bytes) + "; give the samples as a raw file, with `dtype`");
  }
  std::string text(stretch.bytes, '\0');
  if (file.read_at(stretch.start, reinterpret_cast<u8*>(text.data()), text.size()) < text.size()) {
    file.refuse("is cut off in its metadata; copy it again");
  }
  return text;
}

std::map<std::string, Stretch> tar_members(const InputFile& file) {
  std::map<std::string, Stretch> members;
  std::string block(tar_block, '\0');
  const std::string_view header = block;
  std::string extension;  // what the entry before says of this one
  for (u64 at = 0; file.read_at(at, reinterpret_cast<u8*>(block.data()), tar_block) == tar_block &&
                   header.substr(257, 5) == "ustar";) {
    const std::string pax = std::exchange(extension, "");
    const u64 bytes =
        to_number<u64>(pax_value(pax, "size")).value_or(tar_number(header.substr(124, 12)));
    if (bytes >> 56U != 0) file.refuse("is a damaged tar archive; copy it again");
    const Stretch content{at + tar_block, bytes};
    const char kind = header[156];
    if (kind == 'x') extension = text_in(file, content);
    if (kind == 'L') extension = " path=" + tar_text(text_in(file, content));
    if (kind == '0' || kind == '\0') {
      const std::string folder = header[262] == '\0' ? tar_text(header.substr(345, 155)) : "";
      std::string path = pax_value(pax, "path");
      if (path.empty())
        path = folder + (folder.empty() ? "" : "/") + tar_text(header.substr(0, 100));
      members.insert_or_assign(path, content);
    }
    at = content.start + round_up(bytes, tar_block);
  }
  return members;
}

}  // namespace headrace::detail
