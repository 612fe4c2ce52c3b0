// The type of a stream's elements, as a value.
#pragma once

#include <cstddef>
#include <cstdint>
#include <headrace/detail/stage/dtype_table.hpp>
#include <headrace/detail/stage/half_limits.hpp>
#include <string>
#include <vector>

namespace headrace {

struct Column {
  std::string name;
  Dtype dtype;
  std::size_t offset;

  bool operator==(const Column&) const = default;
};

// A number, which has the one column "value", or a struct that lists its `columns`.
struct Element {
  std::size_t bytes = 0;
  std::vector<Column> columns;

  bool operator==(const Element&) const = default;
};

// What a stream's records are.
struct StreamType {
  Element element;
  std::vector<std::uint64_t> shape;  // slowest extent first; the largest, if it varies
  bool varies = false;               // whether records differ in their number of elements
  bool on_gpu = false;               // whether they lie in a GPU's memory
};

template <class T>
Element element_of() {
  Element element{sizeof(T), {}};
  detail::visit_columns<T>([&](const char* name, Dtype dtype, u32 offset) {
    element.columns.push_back({name, dtype, offset});
  });
  return element;
}

}  // namespace headrace
