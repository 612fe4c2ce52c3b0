// The types of number that a record can hold, and the columns of a struct.
#pragma once

#include <headrace/detail/stage/any_number.hpp>

// The one table of types: the name, the C++ type, the OpenCL type if there is one, and NumPy's
// code. Recordings store a type as its row's number, so add a new one at the end.
// clang-format off
#define HEADRACE_DTYPES(ROW)                      \
  ROW(int8,       signed char,    "char",   "i1") \
  ROW(uint8,      unsigned char,  "uchar",  "u1") \
  ROW(int16,      short,          "short",  "i2") \
  ROW(uint16,     unsigned short, "ushort", "u2") \
  ROW(int32,      int,            "int",    "i4") \
  ROW(uint32,     unsigned,       "uint",   "u4") \
  ROW(int64,      long,           "long",   "i8") \
  ROW(uint64,     unsigned long,  "ulong",  "u8") \
  ROW(float32,    float,          "float",  "f4") \
  ROW(float64,    double,         "double", "f8") \
  ROW(float16,    headrace::f16,  "",       "f2") \
  ROW(complex64,  headrace::c64,  "",       "c8") \
  ROW(complex128, headrace::c128, "",       "c16")
// clang-format on

namespace headrace {

#define HEADRACE_NAME(name, Type, opencl_type, numpy_code) name,
enum class Dtype : u8 { HEADRACE_DTYPES(HEADRACE_NAME) };
#undef HEADRACE_NAME

namespace detail {

#define HEADRACE_ONE(name, Type, opencl_type, numpy_code) 1,
inline constexpr u8 dtype_rows[] = {HEADRACE_DTYPES(HEADRACE_ONE)};
#undef HEADRACE_ONE
inline constexpr u32 dtype_count = sizeof dtype_rows;

// The letter that starts NumPy's code for the type.
template <AnyNumber T>
constexpr char kind_of_number() {
  if constexpr (Number<T>) {
    return T(0.5) == 0.5 ? 'f' : T(-1) < T(0) ? 'i' : 'u';
  } else {
    return is_complex<T> ? 'c' : 'f';
  }
}

// Whether two types have the same representation, as `long` and `long long` do.
template <class A, class B>
inline constexpr bool is_stored_alike =
    sizeof(A) == sizeof(B) && kind_of_number<A>() == kind_of_number<B>();

}  // namespace detail

template <AnyNumber T>
constexpr Dtype dtype_of() {
#define HEADRACE_MATCH(name, Type, opencl_type, numpy_code) \
  if constexpr (detail::is_stored_alike<T, Type>)           \
    return Dtype::name;                                     \
  else
  HEADRACE_DTYPES(HEADRACE_MATCH) static_assert(sizeof(T) == 0, "no record holds this type");
#undef HEADRACE_MATCH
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
  if constexpr (AnyNumber<T>) {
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
