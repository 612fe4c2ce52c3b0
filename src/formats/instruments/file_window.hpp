// Reads the fields of binary headers, anywhere in a file and in either byte order.
#pragma once

#include <algorithm>
#include <bit>
#include <cstring>

#include "formats/file_contents.hpp"

namespace headrace::detail {

// A field that lies past the end is 0, or empty.
struct BinaryFields {
  std::string_view bytes;
  bool big_endian = false;

  template <class T>
  T at(u64 offset) const {
    std::array<char, sizeof(T)> field{};
    if (offset + sizeof(T) > bytes.size()) return {};
    std::memcpy(field.data(), bytes.data() + offset, sizeof(T));
    if (big_endian) std::ranges::reverse(field);
    return std::bit_cast<T>(field);
  }

  // Up to a zero byte, without padding.
  std::string text(u64 offset, u64 size) const;
};

inline BinaryFields fields_in(std::span<const u8> bytes) {
  return {{reinterpret_cast<const char*>(bytes.data()), bytes.size()}};
}

// Looks at a file without moving its reading position, from which all positions count. Of a pipe
// it sees only what `InputFile::peek` can. A view is valid until the next call.
class FileWindow {
 public:
  static constexpr u64 block_bytes = u64{64} * 1024;

  explicit FileWindow(InputFile& file);

  u64 size() const { return size_; }

  // Shorter only at the file's end.
  std::string_view view(u64 position, u64 bytes) {
    if (position < first_ || position - first_ + bytes > held_) move_to(position, bytes);
    return held_from(position, bytes);
  }

  // At least one byte before the file's end, and no more than is at hand.
  std::string_view piece(u64 position, u64 most) {
    view(position, 1);
    return held_from(position, most);
  }

  // Refuses a file that ends within these bytes.
  BinaryFields header(u64 position, u64 bytes, bool big_endian = false);

 private:
  void move_to(u64 position, u64 bytes);
  std::string_view held_from(u64 position, u64 most) const {
    return {block_.data() + (position - first_), std::min(most, held_ - (position - first_))};
  }

  InputFile* file_;
  std::optional<u64> origin_;  // empty for a pipe
  u64 size_;
  std::string block_;
  u64 first_ = 0;
  u64 held_ = 0;
};

// For `StoredArray::damage`, or to refuse a file with.
std::string damage_at(u64 position, const std::string& what);

// The two channels of an array whose samples alternate, such as least and greatest values.
inline std::vector<FileChannel> in_pairs(StoredArray array, const std::vector<std::string>& names) {
  array.shape.extents[0] /= 2;
  return interleaved(std::move(array), names);
}

// Words of an ADC that fills only their upper `bits` are saturated below the type's greatest value.
inline std::optional<i64> greatest_word(Dtype dtype, i64 bits) {
  if (dtype != Dtype::int16 || bits < 8 || bits > 16) return std::nullopt;
  return 32768 - (i64{1} << (16 - bits));
}

}  // namespace headrace::detail
