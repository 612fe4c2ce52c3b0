// Cuts a list of offsets into segments, each of which the CPU reads with one load and one shuffle.
// That serves rows with gaps between them, strides and repeats alike.
#pragma once

#include <algorithm>
#include <headrace/detail/platform/host_vectors.hpp>
#include <map>
#include <span>
#include <vector>

namespace headrace::detail::model {

struct Segment {
  i32 offset;  // of its load
  u32 first;   // these two are of the list's entries
  u32 count;
  u32 order;  // the place in `orders` of each entry's element within the load
};

template <class Real>
struct Segments {
  Segments() = default;

  // One starts at each multiple of `period`.
  Segments(std::span<const i32> offsets, u32 period) {
    const u32 width = widest_vector_bytes() / sizeof(Real);
    std::map<std::vector<Index>, u32> known;
    for (u32 next = 0; next < offsets.size();) {
      Segment segment{offsets[next], next, 0, 0};
      std::vector<Index> order(width);
      do {
        order[segment.count++] = offsets[next++] - segment.offset;
      } while (segment.count < width && next < offsets.size() && next % period != 0 &&
               u32(offsets[next] - segment.offset) < width);
      const auto [entry, is_new] = known.try_emplace(order, u32(orders.size()));
      if (is_new) orders.insert(orders.end(), order.begin(), order.end());
      segment.order = entry->second;
      all.push_back(segment);
    }
  }

  using Index = Simd<Real, 32>::Index;

  std::vector<Segment> all;
  std::vector<Index> orders;
};

}  // namespace headrace::detail::model
