// Serializes values, and checks the bytes as it reads them back.
#include "base/packed_settings.hpp"

#include <algorithm>
#include <headrace/error.hpp>
#include <span>

#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

constexpr u32 max_nesting = 32;

void put_count(std::string& bytes, u64 count) {
  bytes.append(reinterpret_cast<const char*>(&count), sizeof count);
}

// NOLINTNEXTLINE(misc-no-recursion): a value nests only as deep as its owner has made it.
void put_value(std::string& bytes, const Value& value) {
  if (const Value::List* list = value.list()) {
    put_count(bytes += 'l', list->size());
    for (const Value& item : *list) put_value(bytes, item);
  } else if (const Value::Table* table = value.table()) {
    put_count(bytes += 't', table->size());
    for (const auto& [key, item] : *table) {
      put_value(bytes, key);
      put_value(bytes, item);
    }
  } else if (const TypedArray* array = value.typed_array()) {
    put_count(bytes += 'a', array->count);
    put_count(bytes, array->columns);
    put_count(bytes, u64(array->dtype));
    bytes.append(static_cast<const char*>(array->data), bytes_of(*array));
  } else {
    const std::string text = value.text();
    put_count(bytes += 's', text.size());
    bytes += text;
  }
}

class Unpacker {
 public:
  Unpacker(std::string_view bytes, bool borrows) : left_(bytes), borrows_(borrows) {}

  // NOLINTNEXTLINE(misc-no-recursion): `max_nesting` bounds it.
  Value value(u32 depth) {
    const char letter = take(1)[0];
    const u64 count = number();
    if (count > left_.size() || depth > max_nesting) refuse_bytes();
    if (letter == 's') return std::string(take(count));
    if (letter == 'a') return array(count);
    if (letter == 'l') {
      Value::List list;
      while (list.size() < count) list.push_back(value(depth + 1));
      return list;
    }
    if (letter != 't') refuse_bytes();
    Value::Table table;
    while (table.size() < count) {
      std::string key = value(depth + 1).text();
      table.emplace_back(std::move(key), value(depth + 1));
    }
    return table;
  }

 private:
  [[noreturn]] static void refuse_bytes() { throw Error("cannot read these settings"); }

  Value array(u64 count) {
    const auto columns = u32(number());
    const u64 type = number();
    if (type >= dtype_count || (columns != 0 && count % columns != 0)) refuse_bytes();
    const auto dtype = Dtype(type);
    const auto bytes = std::as_bytes(std::span(take(count * size_of(dtype))));
    const TypedArray borrowed{dtype, bytes.data(), count, columns};
    return Value(borrows_ ? borrowed : host_copy(borrowed));
  }

  std::string_view take(u64 bytes) {
    if (bytes > left_.size()) refuse_bytes();
    const std::string_view taken = left_.substr(0, bytes);
    left_.remove_prefix(bytes);
    return taken;
  }

  u64 number() {
    u64 count = 0;
    std::ranges::copy(take(sizeof count), reinterpret_cast<char*>(&count));
    return count;
  }

  std::string_view left_;
  bool borrows_;
};

}  // namespace

std::string packed(const Value& value) {
  std::string bytes;
  put_value(bytes, value);
  return bytes;
}

Value unpacked(std::string_view bytes) { return Unpacker(bytes, false).value(0); }

std::string packed_settings(const SettingsByNode& settings_by_node) {
  Value::Table nodes;
  for (const auto& [node, settings] : settings_by_node) {
    nodes.emplace_back(node, Value::Table(settings.begin(), settings.end()));
  }
  return packed(nodes);
}

SettingsByNode unpacked_settings(std::string_view bytes) {
  const auto entries = [](const Value& value) {
    if (value.table() == nullptr) throw Error("cannot read these settings");
    return *value.table();
  };
  SettingsByNode settings_by_node;
  for (const auto& [node, settings] : entries(Unpacker(bytes, true).value(0))) {
    for (const auto& setting : entries(settings)) settings_by_node[node].insert(setting);
  }
  return settings_by_node;
}

}  // namespace headrace::detail
