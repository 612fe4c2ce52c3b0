// The name and size of each number type, for the host. All are generated from the table in
// dtype_table.hpp.
#pragma once

#include <array>
#include <headrace/detail/stage/dtype_table.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace headrace::detail {

struct DtypeInfo {
  Dtype dtype;
  std::string_view name;
  std::string_view cpp_type;
  std::string_view opencl_type;  // empty where OpenCL has none
  std::string_view numpy_code;
  u32 bytes;
  bool is_plain;  // a `Number`
  bool is_complex;
};

#define HEADRACE_INFO(name, Type, opencl_type, numpy_code)        \
  DtypeInfo{Dtype::name, #name,        #Type,        opencl_type, \
            numpy_code,  sizeof(Type), Number<Type>, is_complex<Type>},
inline constexpr std::array dtypes{HEADRACE_DTYPES(HEADRACE_INFO)};
#undef HEADRACE_INFO

inline const DtypeInfo& dtype_info(Dtype dtype) { return dtypes.at(std::size_t(dtype)); }
inline std::string_view name_of(Dtype dtype) { return dtype_info(dtype).name; }
inline u32 size_of(Dtype dtype) { return dtype_info(dtype).bytes; }

// The type whose `DtypeInfo` has `text` in the member `column`.
inline std::optional<Dtype> find_dtype(std::string_view DtypeInfo::* column,
                                       std::string_view text) {
  for (const DtypeInfo& info : dtypes) {
    if (info.*column == text) return info.dtype;
  }
  return std::nullopt;
}

inline std::optional<Dtype> dtype_named(std::string_view name) {
  return find_dtype(&DtypeInfo::name, name);
}

// Calls `visit(T{})` with the C++ type that `dtype` stands for.
template <class Visit>
auto with_any_type(Dtype dtype, Visit visit) {
#define HEADRACE_VISIT(name, Type, opencl_type, numpy_code) \
  case Dtype::name: return visit(std::type_identity_t<Type>{});
  // NOLINTNEXTLINE(bugprone-branch-clone): the branches differ in type.
  switch (dtype) { HEADRACE_DTYPES(HEADRACE_VISIT) }
#undef HEADRACE_VISIT
  __builtin_unreachable();
}

// The same for a `dtype` that `is_plain`. `visit` is compiled for no other.
template <class Visit>
auto with_type(Dtype dtype, Visit visit) {
  return with_any_type(dtype, [&]<class T>([[maybe_unused]] T number) -> decltype(visit(0.0)) {
    if constexpr (Number<T>) {
      return visit(number);
    } else {
      throw std::logic_error(std::string(name_of(dtype)) + " is not a plain number");
    }
  });
}

}  // namespace headrace::detail
