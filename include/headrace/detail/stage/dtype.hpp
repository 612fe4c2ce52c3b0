#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace {

enum class Dtype : u8 {
  int8,
  uint8,
  int16,
  uint16,
  int32,
  uint32,
  int64,
  uint64,
  float32,
  float64
};

template <class T>
concept Number = !__is_class(T) && !__is_enum(T) && requires(T x) { x * x; };

template <Number T>
constexpr Dtype dtype_of() {
  if constexpr (is_float<T>) {
    return sizeof(T) == 4 ? Dtype::float32 : Dtype::float64;
  } else {
    return Dtype((sizeof(T) == 8 ? 6 : sizeof(T) / 2 * 2) + (T(-1) < T(0) ? 0 : 1));
  }
}

namespace detail {

// Calls `visit(name, dtype, offset)` for each column of an element. A number has one: "value".
template <class T, class Visit>
void visit_columns(Visit visit) {
  const T example{};
  auto declare = [&]<class Field>(const Field& field, const char* name) {
    const auto offset = reinterpret_cast<const u8*>(&field) - reinterpret_cast<const u8*>(&example);
    visit(name, dtype_of<Field>(), u32(offset));
  };
  if constexpr (Number<T>) {
    declare(example, "value");
  } else {
    static_assert(
        requires { example.columns(declare); },
        "an element is a number, or a struct with a const function columns(declare)");
    example.columns(declare);
  }
}

}  // namespace detail
}  // namespace headrace
