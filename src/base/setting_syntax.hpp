// How each type of parameter is written. `parse` throws `Unparsable`; `syntax_of` gives the form
// that help shows, and the text of a default.
#pragma once

#include <headrace/detail/stage/parameter.hpp>
#include <headrace/status.hpp>
#include <headrace/value.hpp>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

#include "base/record_type.hpp"
#include "base/text.hpp"

namespace headrace::detail {

// Thrown by `parse`. `Binder` catches it, and adds the names of the node and the setting.
struct Unparsable {
  std::optional<std::string> value;  // the part at fault; none if that is a whole array
  std::string remedy;                // the rest of the message, which starts with the value
};

[[noreturn]] void reject(std::string_view value, std::string remedy);

inline bool is_list(const Value& value) {
  return value.list() != nullptr || value.typed_array() != nullptr;
}

// Text that names a file, or "-". A relative one starts from its pipeline file's folder.
struct Path : std::string {};

struct Syntax {
  std::string form;
  std::string default_text;
};

void parse(const Value& value, const Parameter& parameter, bool& out);
void parse(const Value& value, const Parameter& parameter, double& out);
void parse(const Value& value, const Parameter& parameter, float& out);
template <class T>
  requires std::is_integral_v<T>
void parse(const Value& value, const Parameter& parameter, T& out);
void parse(const Value& value, const Parameter& parameter, std::string& out);
void parse(const Value& value, const Parameter& parameter, Duration& out);
void parse(const Value& value, const Parameter& parameter, Limits& out);
void parse(const Value& value, const Parameter& parameter, Baseline& out);
void parse(const Value& value, const Parameter& parameter, Gate& out);
void parse(const Value& value, const Parameter& parameter, Button& out);
void parse(const Value& value, const Parameter& parameter, std::vector<Range>& out);
void parse(const Value& value, const Parameter& parameter, Extents& out);
void parse(const Value& value, const Parameter& parameter, std::optional<Dtype>& out);

u32 parse_choice(const Value& value, const Parameter& parameter);

template <class Enum>
  requires std::is_enum_v<Enum>
void parse(const Value& value, const Parameter& parameter, Enum& out) {
  out = Enum(parse_choice(value, parameter));
}

template <class T>
Syntax syntax_of(const T& value, const Parameter& parameter) {
  if constexpr (std::is_enum_v<T>) {
    return {parameter.choices, std::string(split(parameter.choices, "|").at(u32(value)))};
  } else if constexpr (std::is_same_v<T, bool>) {
    return {"", value ? "true" : ""};
  } else if constexpr (std::is_same_v<T, Button>) {
    return {};
  } else if constexpr (std::is_arithmetic_v<T>) {
    // A default that is infinite, out of bounds or the type's greatest stands for "none".
    const auto number = double(value);
    const bool shown = -infinity < number && number < double(~u32{0}) && number >= parameter.min;
    return {std::is_integral_v<T> ? "N" : "NUMBER", shown ? number_text(value) : ""};
  } else if constexpr (std::is_same_v<T, Path>) {
    return {"FILE", value};
  } else if constexpr (std::is_same_v<T, std::string>) {
    return {"TEXT", value};
  } else if constexpr (std::is_same_v<T, Duration>) {
    return {"TIME", ""};
  } else if constexpr (std::is_same_v<T, Limits>) {
    return {"MIN[:MAX]", ""};
  } else if constexpr (std::is_same_v<T, Baseline>) {
    return {"NUMBER|first:N", number_text(value.level)};
  } else if constexpr (std::is_same_v<T, Gate>) {
    return {"BEFORE,AFTER", ""};
  } else if constexpr (std::is_same_v<T, Ranges>) {
    return {"FIRST-LAST,...", ""};
  } else if constexpr (std::is_same_v<T, Extents>) {
    return {"N|ROWSxCOLUMNS", ""};
  } else {
    static_assert(std::is_same_v<T, std::optional<Dtype>>, "no parameter has this type");
    return {"TYPE", ""};
  }
}

}  // namespace headrace::detail
