// Serializes settings, for the control of a named run and for links between processes. A change
// here needs a new version of both protocols.
#pragma once

#include <headrace/value.hpp>
#include <map>
#include <string>
#include <string_view>

namespace headrace::detail {

using SettingsByNode = std::map<std::string, Settings>;

// A value is a letter, a count of 8 bytes, and then: for `s` the bytes of its text, for `l` a
// list's values, for `t` a table's keys and values, and for `a` an array's columns and its
// `Dtype`, in 8 bytes each, and then its numbers. No array may lie on a GPU.
std::string packed(const Value& value);
// Throws `Error`.
Value unpacked(std::string_view bytes);

// The same for a table of tables.
std::string packed_settings(const SettingsByNode& settings_by_node);
// The result borrows its arrays from `bytes`.
SettingsByNode unpacked_settings(std::string_view bytes);

}  // namespace headrace::detail
