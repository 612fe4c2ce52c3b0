// Finds the arrays in a node's settings, however deep, and replaces some with copies.
#include "backend/gpu_arrays.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "backend/cuda/executor.hpp"
#include "base/node_error.hpp"
#include "base/setting_syntax.hpp"
#include "base/typed_array.hpp"

namespace headrace {
namespace detail {
namespace {

// Gives nothing for an array that may stay. Throws `Unparsable`.
using ArrayCopier = std::function<std::optional<TypedArray>(const TypedArray&)>;

// NOLINTBEGIN(misc-no-recursion): a value nests only as deep as its owner has made it.
bool holds_array(const Value& value) {
  if (const Value::List* list = value.list()) return std::ranges::any_of(*list, holds_array);
  if (const Value::Table* table = value.table()) {
    return std::ranges::any_of(*table, holds_array, &Value::Table::value_type::second);
  }
  return value.typed_array() != nullptr;
}

void copy_arrays(Value& value, const ArrayCopier& copy) {
  if (!holds_array(value)) return;
  const u32 line = value.line;
  if (value.list() != nullptr) {
    Value::List list = *value.list();
    for (Value& item : list) copy_arrays(item, copy);
    value = std::move(list);
  } else if (value.table() != nullptr) {
    Value::Table table = *value.table();
    for (auto& [key, item] : table) copy_arrays(item, copy);
    value = std::move(table);
  } else if (std::optional<TypedArray> array = copy(*value.typed_array())) {
    value = Value(std::move(*array));
  }
  value.line = line;
}
// NOLINTEND(misc-no-recursion)

void copy_arrays(const std::string& node, Settings& settings, const ArrayCopier& copy) {
  for (auto& [key, value] : settings) {
    try {
      copy_arrays(value, copy);
    } catch (const Unparsable& fault) {
      refuse(node, "`" + printable(key) + "` " + fault.remedy);
    }
  }
}

TypedArray read_from_gpu(const TypedArray& array, const TeamMemory* reader,
                         const Allocator& allocate) {
  if (array.count == 0) return {array.dtype, nullptr, 0, array.columns};
  std::shared_ptr<const TeamMemory> opened;
  if (reader == nullptr) {
    try {
      opened = gpu_memory_at(array.data);
    } catch (const CudaAbsent& absent) {
      throw Unparsable{
          {}, std::string("lies on a GPU, but ") + absent.what() + "; copy it to the host"};
    }
    if (!opened) throw Unparsable{{}, not_gpu_memory};
    reader = opened.get();
  }
  const u64 bytes = bytes_of(array);
  const std::string problem = reader->problem_reading(array.data, bytes);
  if (!problem.empty()) throw Unparsable{{}, problem};
  const Memory memory = allocate(bytes);
  reader->read(memory.get(), array.data, bytes);
  return {array.dtype, memory.get(), array.count, array.columns, false, memory};
}

}  // namespace

#ifndef HEADRACE_CUDA
std::shared_ptr<const TeamMemory> gpu_memory_at(const void* /*address*/) {
  throw CudaAbsent("this build has no CUDA back end");
}
#endif

Settings on_host(const std::string& node, Settings settings, const TeamMemory* reader,
                 const Allocator& allocate) {
  copy_arrays(node, settings, [&](const TypedArray& array) {
    return array.on_gpu ? std::optional(read_from_gpu(array, reader, allocate)) : std::nullopt;
  });
  return settings;
}

}  // namespace detail

Settings with_own_arrays(const std::string& node, Settings settings) {
  settings = detail::on_host(node, std::move(settings));
  detail::copy_arrays(node, settings, [](const TypedArray& array) {
    return array.owner ? std::nullopt : std::optional(detail::host_copy(array));
  });
  return settings;
}

}  // namespace headrace
