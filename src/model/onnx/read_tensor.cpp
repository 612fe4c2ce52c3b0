// Decodes a tensor's values from whichever of its fields holds them. The numbers of the fields are
// those of onnx.proto.
#include "model/onnx/read_tensor.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/dtype_info.hpp"
#include "base/text.hpp"
#include "model/builder.hpp"

namespace headrace::detail::model {
namespace {

using protozero::pbf_reader;
using protozero::pbf_wire_type;

constexpr i64 onnx_uint4 = 21;
constexpr i64 onnx_int4 = 22;

bool is_packed(const pbf_reader& field) {
  return field.wire_type() == pbf_wire_type::length_delimited;
}

void add_doubles(pbf_reader& field, std::vector<double>& to) {
  if (!is_packed(field)) return to.push_back(as(pbf_wire_type::fixed64, field).get_double());
  for (const double value : field.get_packed_double()) to.push_back(value);
}

// Of one value as it is stored.
u64 bits_of(i64 type) {
  if (type == onnx_uint4 || type == onnx_int4) return 4;
  return type == onnx_bfloat16 ? 16 : 8 * size_of(type_numbered(type).value());
}

double value_at(std::string_view raw, i64 type, u64 index) {
  if (type == onnx_bfloat16)
    return std::bit_cast<float>(u32{u8(raw[2 * index])} << 16 | u32{u8(raw[2 * index + 1])} << 24);
  const u32 nibble = u8(raw[index / 2]) >> index % 2 * 4 & 15;
  return type == onnx_int4 && nibble >= 8 ? nibble - 16.0 : nibble;
}

std::vector<double> decoded(std::string_view raw, i64 type, u64 count) {
  std::vector<double> values(count);
  if (type == onnx_bfloat16 || bits_of(type) == 4) {
    for (u64 i = 0; i < count; ++i) values[i] = value_at(raw, type, i);
    return values;
  }
  with_any_type(type_numbered(type).value(), [&]<class T>(T number) {
    if constexpr (!is_complex<T>) {
      for (u64 i = 0; i < count; ++i) {
        std::memcpy(&number, &raw[i * sizeof number], sizeof number);
        values[i] = double(number);
      }
    }
  });
  return values;
}

}  // namespace

void add_integers(pbf_reader& field, std::vector<i64>& to) {
  if (!is_packed(field)) return to.push_back(integer_in(field));
  for (const i64 value : field.get_packed_int64()) to.push_back(value);
}

void add_floats(pbf_reader& field, std::vector<double>& to) {
  if (!is_packed(field)) return to.push_back(as(pbf_wire_type::fixed32, field).get_float());
  for (const float value : field.get_packed_float()) to.push_back(value);
}

std::pair<std::string, OnnxTensor> TensorReader::read(pbf_reader message) {
  std::string name;
  OnnxTensor tensor;
  i64 type = 0;
  std::string_view raw;
  std::vector<i64> integers;
  std::map<std::string, std::string> external;
  bool is_external = false;
  bytes_ += message.length();
  while (message.next()) {
    switch (message.tag()) {
      case 1: add_integers(message, tensor.shape); break;
      case 2: type = integer_in(message); break;
      case 4: add_floats(message, tensor.values); break;
      case 5:
      case 7:
      case 11: add_integers(message, integers); break;
      case 8: name = bytes_in(message); break;
      case 9: raw = bytes_in(message); break;
      case 10: add_doubles(message, tensor.values); break;
      case 13: {
        std::array<std::string, 2> texts;
        for (pbf_reader entry = message_in(message); entry.next();)
          texts.at(entry.tag() == 1 ? 0 : 1) = bytes_in(entry);
        external[texts[0]] = texts[1];
        break;
      }
      case 14: is_external = integer_in(message) == 1; break;
      default: message.skip();
    }
  }
  const std::optional<Dtype> known = type_numbered(type);
  if (!known) {
    tensor.problem = "holds text, complex numbers or floats of under 16 bits";
    return {name, tensor};
  }
  tensor.type = *known;
  tensor.is_narrow = bits_of(type) == 4;
  tensor.is_truth = type == onnx_bool;
  const u64 count = count_of(tensor.shape);
  values_ += count;
  if (values_ > max_constant_values)
    throw ModelError("has more than the limit of " + number_text(max_constant_values) + " weights");
  const u64 bytes = divide_up<u64>(count * bits_of(type), 8);
  // Narrow values are stored as integers, each of which holds their bits.
  std::string own = is_external ? read_external(external, bytes) : "";
  for (const i64 integer : integers)
    own.append(reinterpret_cast<const char*>(&integer), divide_up<u64>(bits_of(type), 8));
  if (!own.empty()) raw = own;
  if (raw.size() == bytes && tensor.values.empty()) tensor.values = decoded(raw, type, count);
  if (tensor.values.size() != count)
    throw ModelError("is damaged: the values of " + in_quotes(name) + " do not fill " +
                     shape_text(tensor.shape));
  return {name, std::move(tensor)};
}

// The model's own words must not lead out of its folder. A link in that folder may, as those in a
// model hub's cache do.
std::string TensorReader::read_external(const std::map<std::string, std::string>& entries,
                                        u64 bytes) {
  const auto entry = [&](const char* key, const char* usual) {
    return entries.contains(key) ? entries.at(key) : usual;
  };
  const std::filesystem::path location = entry("location", "");
  const std::string named = "keeps weights in " + in_quotes(location.string());
  if (location.empty() || location.is_absolute() ||
      std::ranges::count(location, std::filesystem::path("..")) != 0 ||
      location.string().find('\0') != std::string::npos) {
    throw ModelError(named + ", which is not within its own folder");
  }
  const std::string path = std::filesystem::path(folder_) / location;
  std::error_code error;
  const u64 size = std::filesystem::file_size(path, error);
  if (error) throw ModelError(named + ", which cannot be read: " + error.message());
  const std::optional<u64> offset = to_number<u64>(entry("offset", "0"));
  if (!offset || (entries.contains("length") && to_number<u64>(entry("length", "")) != bytes))
    throw ModelError(named + ", at an offset or of a length that does not suit them");
  if (*offset > size || bytes > size - *offset) throw ModelError(named + ", which is cut short");
  std::string raw(bytes, '\0');
  if (!std::ifstream(path, std::ios::binary).seekg(i64(*offset)).read(raw.data(), i64(bytes)))
    throw ModelError(named + ", which cannot be read: " + last_error());
  if (std::ranges::count(data_files_, path) == 0) data_files_.push_back(path);
  return raw;
}

}  // namespace headrace::detail::model
