// `Value` and `Settings`: how a node's settings are given.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <headrace/detail/stage/dtype_table.hpp>
#include <headrace/detail/stage/record.hpp>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace headrace {

// Numbers of one type that lie side by side, in the host's memory or a GPU's.
struct TypedArray {
  Dtype dtype = Dtype::float64;
  const void* data = nullptr;
  std::size_t count = 0;
  std::uint32_t columns = 0;  // of a matrix or a frame, which lies row by row; 0 if it is flat
  bool on_gpu = false;
  // Keeps the numbers alive, and promises that they never change. Without one they are borrowed:
  // the call that is given them makes its copy before it returns.
  std::shared_ptr<const void> owner = {};

  std::size_t size() const { return count; }
  // Both throw `InputError` unless the numbers are real and on the host.
  double operator[](std::size_t index) const;
  operator std::vector<double>() const;  // NOLINT(google-explicit-constructor): it reads as one.
};

// A setting: a truth value, a number, text, an array of numbers, or a list or table of settings.
// Text takes the forms of the command line, such as "200:3000" or "30us".
class Value {
 public:
  using List = std::vector<Value>;
  using Table = std::vector<std::pair<std::string, Value>>;

  // NOLINTBEGIN(google-explicit-constructor): settings are written as plain literals.
  Value(bool truth) : held_(truth) {}
  template <std::integral T>
  Value(T number) : held_(std::to_string(number)) {}
  Value(double number) : held_(number) {}
  Value(const char* text) : held_(std::string(text)) {}
  Value(std::string text) : held_(std::move(text)) {}
  template <class Path>  // a `std::filesystem::path`
    requires std::same_as<decltype(std::declval<Path>().native()), const std::string&>
  Value(const Path& path) : held_(path.native()) {}
  Value(List list) : held_(std::move(list)) {}
  Value(Table table) : held_(std::make_shared<const Table>(std::move(table))) {}
  Value(const std::vector<Range>& ranges);
  // Copies the numbers. With `columns`, they are a matrix or a frame, row by row.
  template <AnyNumber T>
  Value(const std::vector<T>& numbers, std::uint32_t columns = 0)
      : Value(copy_of(numbers, columns)) {}
  // NOLINTEND(google-explicit-constructor)
  explicit Value(TypedArray array);

  // These copy nothing, so the numbers must stay as they are until the call that takes the value
  // has returned.
  template <AnyNumber T>
  static Value borrow(const T* numbers, std::size_t count, std::uint32_t columns = 0) {
    return Value(TypedArray{dtype_of<T>(), numbers, count, columns});
  }
  template <AnyNumber T>
  static Value borrow(const std::vector<T>& numbers, std::uint32_t columns = 0) {
    return borrow(numbers.data(), numbers.size(), columns);
  }
  template <class T>
  static Value borrow(const std::vector<T>&& numbers, std::uint32_t columns = 0) = delete;
  // The work that writes the numbers must have finished, since no stream is waited for.
  template <AnyNumber T>
  static Value on_gpu(const T* numbers, std::size_t count, std::uint32_t columns = 0) {
    return Value(TypedArray{dtype_of<T>(), numbers, count, columns, true});
  }

  // Each is null unless this is one.
  const List* list() const { return std::get_if<List>(&held_); }
  const Table* table() const { return shared<Table>(); }
  const TypedArray* typed_array() const;
  // An array's numbers as doubles, which the first call makes. Throws `InputError` unless they are
  // real and on the host.
  const std::vector<double>* array() const;
  // Of an array. 0 if it is flat.
  std::uint32_t columns() const { return typed_array() != nullptr ? typed_array()->columns : 0; }

  // As it would be typed. A number keeps all its digits, and a list is joined by commas.
  std::string text() const;

  // Where it stands in a pipeline file, for messages. 0 if that is not known.
  std::uint32_t line = 0;

 private:
  struct HeldArray;

  static TypedArray copy_of(const TypedArray& borrowed);
  template <class T>
  static TypedArray copy_of(const std::vector<T>& numbers, std::uint32_t columns) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, long double>) {
      return copy_of(std::vector<double>(numbers.begin(), numbers.end()), columns);
    } else {
      return copy_of({dtype_of<T>(), numbers.data(), numbers.size(), columns});
    }
  }

  template <class T>
  const T* shared() const {
    const auto* held = std::get_if<std::shared_ptr<const T>>(&held_);
    return held != nullptr ? held->get() : nullptr;
  }

  std::variant<bool, double, std::string, List, std::shared_ptr<const Table>,
               std::shared_ptr<const HeldArray>>
      held_;
};

using Settings = std::map<std::string, Value, std::less<>>;

// The settings with a copy, on the host, of each array that is borrowed or lies on a GPU. They can
// then be kept. Throws `InputError`, which names `node`.
Settings with_own_arrays(const std::string& node, Settings settings);

}  // namespace headrace
