// Serializes integers and a stream's type, for recordings and for links between processes. A change
// here needs a new version of both formats.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/record_type.hpp"

namespace headrace::detail {

// A reader holds a record whole, so a header must not make it reserve just any amount.
inline constexpr u64 max_recorded_bytes = u64{4} << 30;

template <class T>
  requires std::is_integral_v<T>
std::string serialized(T number) {
  return {reinterpret_cast<const char*>(&number), sizeof number};
}

std::string serialized(const Format& format);

// Reads serialized fields in order from bytes that are not trusted.
class FieldReader {
 public:
  // Called for bad bytes, and must throw. `excess` describes a count that is past its limit, and is
  // empty for any other fault.
  using Refuse = std::function<void(const std::string& excess)>;

  FieldReader(std::string_view bytes, Refuse refuse) : bytes_(bytes), refuse_(std::move(refuse)) {}

  void require(bool holds) const {
    if (!holds) refuse_("");
  }
  void require_within(u64 count, u64 most, const char* of) const;

  std::string_view take(u64 count) {
    require(count <= bytes_.size());
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  template <class T>
  T take() {
    T number{};
    take(sizeof number).copy(reinterpret_cast<char*>(&number), sizeof number);
    return number;
  }

  Format take_format();
  bool are_done() const { return bytes_.empty(); }

 private:
  std::string_view bytes_;
  Refuse refuse_;
};

}  // namespace headrace::detail
