// Where the sinks that write tables, `csv` and `npy`, show a record's flags.
#pragma once

#include <algorithm>
#include <cstring>
#include <headrace/stages/frames/spot.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <vector>

#include "base/record_type.hpp"

namespace headrace::detail {

// The name of a column that tells of the record, which must differ from the element's own `names`.
inline std::string record_column(std::string name, const std::vector<std::string>& names) {
  while (std::ranges::count(names, name) != 0) name.insert(0, "record_");
  return name;
}

// Peaks and centroids show them in their own `flags`. Any other element needs a place beside it.
class TableFlags {
 public:
  explicit TableFlags(const Element& element) {
    if (element == headrace::element_of<Peak>() || element == headrace::element_of<Centroid>()) {
      row_.resize(element.bytes);
    }
  }

  bool are_in_rows() const { return !row_.empty(); }

  // The element as the table shows it, which is valid until the next call.
  const std::byte* row(const std::byte* element, u32 record_flags) {
    constexpr std::size_t at = offsetof(Peak, flags);
    static_assert(at == offsetof(Centroid, flags));
    const u32 added = record_flags & (RowFlag::incomplete | RowFlag::partial);
    if (added == 0 || !are_in_rows()) return element;
    u32 flags = 0;
    std::memcpy(&flags, element + at, sizeof flags);
    flags |= added;
    std::memcpy(row_.data(), element, row_.size());
    std::memcpy(&row_[at], &flags, sizeof flags);
    return row_.data();
  }

 private:
  std::vector<std::byte> row_;
};

}  // namespace headrace::detail
