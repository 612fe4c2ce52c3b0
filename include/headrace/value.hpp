// `Value` and `Settings`: how a node's settings are given.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <headrace/detail/stage/record.hpp>
#include <map>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace headrace {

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
  Value(List list) : held_(std::move(list)) {}
  Value(Table table) : held_(std::make_shared<const Table>(std::move(table))) {}
  Value(const std::vector<Range>& ranges);
  // With `columns`, the numbers are a matrix or a frame, row by row.
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(const std::vector<T>& numbers, std::uint32_t columns = 0)
      : held_(std::make_shared<const std::vector<double>>(numbers.begin(), numbers.end())),
        columns_(columns) {}
  // NOLINTEND(google-explicit-constructor)

  // Each is null unless this is one.
  const List* list() const { return std::get_if<List>(&held_); }
  const Table* table() const { return shared<Table>(); }
  const std::vector<double>* array() const { return shared<std::vector<double>>(); }
  // Of an array. 0 if it is flat.
  std::uint32_t columns() const { return columns_; }

  // As it would be typed. A number keeps all its digits, and a list is joined by commas.
  std::string text() const;

  // Where it stands in a pipeline file, for messages. 0 if that is not known.
  std::uint32_t line = 0;

 private:
  template <class T>
  const T* shared() const {
    const auto* held = std::get_if<std::shared_ptr<const T>>(&held_);
    return held != nullptr ? held->get() : nullptr;
  }

  std::variant<bool, double, std::string, List, std::shared_ptr<const Table>,
               std::shared_ptr<const std::vector<double>>>
      held_;
  std::uint32_t columns_ = 0;
};

using Settings = std::map<std::string, Value, std::less<>>;

}  // namespace headrace
