// Parses and writes the header of a .npy file.
#include "formats/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_header_bytes = u64{1} << 16;

[[noreturn]] void refuse_header(const InputFile& file, const std::string& problem) {
  file.refuse("has a damaged .npy header: " + problem + "; save it again with numpy.save");
}

// The header is a Python dictionary.
std::string read_dictionary(const InputFile& file, const ByteReader& read_some) {
  const auto read = [&](void* to, u64 bytes) {
    if (read_some(static_cast<u8*>(to), bytes) < bytes) refuse_header(file, "it is cut off");
  };
  std::array<u8, npy_magic.size() + 2> start{};
  read(start.data(), start.size());
  const u32 version = start[npy_magic.size()];
  if (version < 1 || version > 3) {
    refuse_header(file, "version " + std::to_string(version) + " is unknown");
  }
  static_assert(std::endian::native == std::endian::little);
  u32 length = 0;
  read(&length, version == 1 ? 2 : 4);
  if (length > max_header_bytes) {
    refuse_header(file, "it claims " + number_text(length) + " bytes, past the limit of " +
                            bytes_text(max_header_bytes));
  }
  std::string text(length, '\0');
  read(text.data(), length);
  return text;
}

// The text from the start of a key's value on.
std::string_view value_of(const InputFile& file, std::string_view dictionary,
                          const std::string& key) {
  const std::size_t at =
      std::min(dictionary.find("'" + key + "'"), dictionary.find('"' + key + '"'));
  const std::size_t colon = dictionary.find(':', at);
  if (colon == std::string_view::npos) refuse_header(file, key + " is missing");
  return trimmed(dictionary.substr(colon + 1));
}

void read_type(const InputFile& file, std::string_view value, StoredArray& stored) {
  if (value.starts_with('[')) {
    file.refuse("holds a structured array; save the field with the samples on its own");
  }
  const std::vector<std::string_view> pieces = split(value, "'\"");
  if (pieces.size() < 3) refuse_header(file, "descr is not text");
  std::string_view code = pieces[1];
  stored.big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const std::optional<Dtype> found = find_dtype(&DtypeInfo::numpy_code, code == "b1" ? "u1" : code);
  if (!found) {
    file.refuse("holds elements of type " + in_quotes(pieces[1]) +
                "; save numbers with parts of up to 64 bits, such as with astype('float32')");
  }
  stored.dtype = *found;
}

Extents read_extents(const InputFile& file, std::string_view value) {
  const std::size_t close = value.find(')');
  if (!value.starts_with('(') || close == std::string_view::npos) {
    refuse_header(file, "shape is not a tuple");
  }
  Extents array;
  for (std::string_view part : split(value.substr(1, close - 1), ",")) {
    if (part.empty()) continue;
    if (part.ends_with('L')) part.remove_suffix(1);  // as Python 2 wrote them
    const std::optional<u64> extent = to_number<u64>(part);
    if (!extent) refuse_header(file, in_quotes(part) + " is not a length");
    array.extents.push_back(*extent);
  }
  if (array.extents.size() > max_axes) {
    refuse_header(file, "it claims " + number_text(array.extents.size()) +
                            " axes, past the limit of " + number_text(max_axes));
  }
  if (array.samples() > u64{1} << 56) {
    refuse_header(file, "no file holds " + array.text() + " samples, past the limit of 2^56");
  }
  return array;
}

}  // namespace

StoredArray read_npy_header(const InputFile& file, const ByteReader& read) {
  const std::string dictionary = read_dictionary(file, read);
  StoredArray stored;
  read_type(file, value_of(file, dictionary, "descr"), stored);
  const Extents array = read_extents(file, value_of(file, dictionary, "shape"));
  const std::string_view order = value_of(file, dictionary, "fortran_order");
  if (!order.starts_with("True") && !order.starts_with("False")) {
    refuse_header(file, "fortran_order is neither True nor False");
  }
  stored.fortran_order = order.starts_with("True");
  stored.shape = array;
  stored.ends_file = true;
  return stored;
}

FileContents read_npy(InputFile& file, const FileSettings& /*settings*/,
                      const ReadRequest& /*request*/) {
  return single_part(read_npy_header(file, std::bind_front(&InputFile::read, &file)));
}

std::string npy_descr(Dtype dtype) {
  return (size_of(dtype) == 1 ? "'|" : "'<") + std::string(dtype_info(dtype).numpy_code) + "'";
}

std::string npy_header(const std::string& descr, u64 rows, const Extents& row) {
  constexpr u64 most_digits = 20;
  constexpr u64 lead_bytes = npy_magic.size() + 4;  // with the version and the length
  const std::string count = number_text(rows);
  std::string text = "{'descr': " + descr + ", 'fortran_order': False, 'shape': (" + count + ",";
  for (const u64 extent : row.extents) text += " " + number_text(extent) + ",";
  text += ")}";
  const u64 longest = lead_bytes + text.size() - count.size() + most_digits + 1;
  const u64 length = round_up<u64>(longest, 64) - lead_bytes;
  text.resize(length - 1, ' ');
  return std::string(npy_magic) + '\1' + '\0' + char(length) + char(length >> 8) + text + '\n';
}

}  // namespace headrace::detail
