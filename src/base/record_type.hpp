// The types and shapes of records, and their limits.
#pragma once

#include <headrace/detail/stage/record.hpp>
#include <headrace/element.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/dtype_info.hpp"

namespace headrace::detail {

inline constexpr u64 max_samples = u64{1} << 28;
inline constexpr u32 max_axes = 64;  // as in NumPy
inline constexpr u32 max_ranges = 1U << 16;

// A record's length along each axis, the slowest axis first. Empty where no shape was given.
struct Extents {
  std::vector<u64> extents;

  // Saturates instead of overflowing.
  u64 samples() const;
  // As a stage sees them. Past four axes, the slowest count as one. Needs `samples() <=
  // max_samples`.
  RecordShape shape() const;
  std::string text() const;
};

struct RecordType {
  Dtype dtype = Dtype::uint8;
  Extents shape;
};

Element element_of(Dtype dtype);
// Empty unless the element is a plain number.
std::optional<Dtype> dtype_of(const Element& element);
// Such as "int32", or "{index, height}".
std::string text_of(const Element& element);

// The type and shape of the records in a stream.
struct Format {
  Element element;
  Extents shape;  // the largest, where the count varies
  bool varies = false;
  u32 full_scale = 0;     // see `In::full_scale`
  bool has_tags = false;  // they come from an instrument's file, so tables show them

  u64 size() const { return shape.samples(); }
  u64 bytes() const { return size() * element.bytes; }
  // Whether records of both look alike. The bound of a count that varies may differ.
  bool is_like(const Format& other) const {
    return element == other.element && varies == other.varies &&
           (varies || shape.extents == other.shape.extents);
  }
  // Such as "60000 int32", or "up to 300 {index, height}".
  std::string text() const;
};

}  // namespace headrace::detail
