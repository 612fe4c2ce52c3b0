// The bits that a `Peak` or a `Centroid` takes over from its record.
#pragma once

#include <headrace/detail/stage/record.hpp>

namespace headrace {

struct RowFlag {
  // An earlier stage has found these, so the row's own flags cannot tell.
  static constexpr u32 saturated_earlier = RecordFlag::saturated;
  static constexpr u32 nan_earlier = 256;
  // Only the sinks that write tables add these, since a stage may start on a frame before it is
  // known to be incomplete. Elsewhere the result's own flags have them.
  static constexpr u32 incomplete = RecordFlag::incomplete;
  static constexpr u32 partial = RecordFlag::partial;
};

namespace detail {

// The `RowFlag`s for a record that comes to a stage with these flags.
HEADRACE_FN constexpr u32 earlier_flags(u32 flags) {
  return (flags & RecordFlag::saturated) |
         (flags & RecordFlag::has_nan) * (RowFlag::nan_earlier / RecordFlag::has_nan);
}

}  // namespace detail
}  // namespace headrace
