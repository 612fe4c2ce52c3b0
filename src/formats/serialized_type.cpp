// Serializes a `Format`, and checks every field as it reads one back.
#include "formats/serialized_type.hpp"

#include <array>

#include "base/text.hpp"

namespace headrace::detail {
namespace {

constexpr u32 max_stored_columns = 4096;

// Recordings of format 1 hold these numbers.
static_assert(u32(Dtype::int8) == 0 && u32(Dtype::complex128) == 12,
              "add a type at the table's end");

}  // namespace

std::string serialized(const Format& format) {
  const std::vector<Column>& columns = format.element.columns;
  std::string fields = serialized(u32(format.element.bytes)) + serialized(u32{format.varies}) +
                       serialized(u32(format.shape.extents.size())) +
                       serialized(u32(columns.size()));
  for (const u64 extent : format.shape.extents) fields += serialized(extent);
  for (const Column& column : columns) {
    fields += serialized(u32(column.dtype)) + serialized(u32(column.offset)) +
              serialized(u32(column.name.size()));
    fields += column.name;
  }
  return fields;
}

void FieldReader::require_within(u64 count, u64 most, const char* of) const {
  if (count <= most) return;
  refuse_(number_text(count) + " " + of + ", past the limit of " + number_text(most));
}

Format FieldReader::take_format() {
  Format format;
  format.element.bytes = take<u32>();
  const auto varies = take<u32>();
  const auto axes = take<u32>();
  const auto columns = take<u32>();
  format.varies = varies != 0;
  require(varies <= 1 && (!format.varies || axes != 0) && format.element.bytes != 0);
  require_within(axes, max_axes, "axes");
  require_within(columns, max_stored_columns, "columns");
  for (u32 axis = 0; axis < axes; ++axis) format.shape.extents.push_back(take<u64>());
  require(format.size() != 0);
  require_within(format.size(), max_samples, "values in a record");
  require_within(format.bytes(), max_recorded_bytes, "bytes in a record");
  for (u32 column = 0; column < columns; ++column) {
    const auto type = take<u32>();
    const u64 offset = take<u32>();
    const std::string name(take(take<u32>()));
    require(type < dtypes.size() && offset + size_of(Dtype(type)) <= format.element.bytes);
    format.element.columns.push_back({name, Dtype(type), offset});
  }
  return format;
}

}  // namespace headrace::detail
