// Serializes values, and checks the bytes as it reads them back.
#include "base/packed_settings.hpp"

#include <algorithm>
#include <headrace/error.hpp>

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
  } else if (const std::vector<double>* numbers = value.array()) {
    put_count(bytes += 'a', numbers->size());
    put_count(bytes, value.columns());
    bytes.append(reinterpret_cast<const char*>(numbers->data()), numbers->size() * sizeof(double));
  } else {
    const std::string text = value.text();
    put_count(bytes += 's', text.size());
    bytes += text;
  }
}

class Unpacker {
 public:
  explicit Unpacker(std::string_view bytes) : left_(bytes) {}

  // NOLINTNEXTLINE(misc-no-recursion): `max_nesting` bounds it.
  Value value(u32 depth) {
    const char letter = take(1)[0];
    const u64 count = number();
    if (count > left_.size() || depth > max_nesting) refuse_bytes();
    if (letter == 's') return std::string(take(count));
    if (letter == 'a') {
      const auto columns = u32(number());
      const std::string_view bytes = take(count * sizeof(double));
      std::vector<double> numbers(count);
      std::ranges::copy(bytes, reinterpret_cast<char*>(numbers.data()));
      if (columns != 0 && count % columns != 0) refuse_bytes();
      return {numbers, columns};
    }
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
};

}  // namespace

std::string packed(const Value& value) {
  std::string bytes;
  put_value(bytes, value);
  return bytes;
}

Value unpacked(std::string_view bytes) { return Unpacker(bytes).value(0); }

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
  for (const auto& [node, settings] : entries(unpacked(bytes))) {
    for (const auto& setting : entries(settings)) settings_by_node[node].insert(setting);
  }
  return settings_by_node;
}

}  // namespace headrace::detail
