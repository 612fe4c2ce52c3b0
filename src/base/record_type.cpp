// Sizes and printed forms of records' shapes and types.
#include "base/record_type.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace headrace::detail {

u64 Extents::samples() const {
  u64 product = 1;
  for (const u64 extent : extents) {
    if (__builtin_mul_overflow(product, extent, &product)) product = ~u64{0};
  }
  return product;
}

RecordShape Extents::shape() const {
  if (extents.size() < 2) return Axes(samples());
  Axes axes(1, 1, 1, 1);
  axes.count = u32(std::min<u64>(extents.size(), Axes::most));
  const u64 merged = extents.size() - axes.count;
  for (u64 axis = 0; axis < extents.size(); ++axis)
    axes.lengths[axis - std::min(axis, merged)] *= u32(extents[axis]);
  return axes;
}

std::string Extents::text() const {
  std::vector<std::string> parts(extents.size());
  std::ranges::transform(extents, parts.begin(), [](u64 extent) { return std::to_string(extent); });
  return joined(parts, "x");
}

Element element_of(Dtype dtype) { return {size_of(dtype), {{"value", dtype, 0}}}; }

std::optional<Dtype> dtype_of(const Element& element) {
  if (element.columns.empty() || element != element_of(element.columns[0].dtype)) return {};
  return element.columns[0].dtype;
}

std::string text_of(const Element& element) {
  if (const std::optional<Dtype> dtype = dtype_of(element)) return std::string(name_of(*dtype));
  std::vector<std::string> names;
  for (const Column& column : element.columns) names.push_back(column.name);
  return "{" + printable(joined(names, ", ")) + "}";
}

std::string Format::text() const {
  return (varies ? "up to " : "") + shape.text() + " " + text_of(element);
}

}  // namespace headrace::detail
