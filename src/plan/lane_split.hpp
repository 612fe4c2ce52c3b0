// Cuts the work of a chain of stages into a share for each lane.
#pragma once

#include <vector>

#include "graph/checked_graph.hpp"

namespace headrace::detail {

// The chain's items are those of its last stage with `reads`, or its elements if it has only maps.
class LaneSplit {
 public:
  // Whether each stage of the chain can work on a part of a record.
  static bool is_possible(const CheckedGraph& checked, const std::vector<u32>& nodes);

  LaneSplit(const CheckedGraph& checked, const std::vector<u32>& nodes);

  // What a record costs, counted in samples.
  u64 work() const;
  // The input's elements that lie before or after all that is read.
  u32 unread() const;
  // The items at which a share may begin, and then their number. No input is read on both sides of
  // a `clean` cut.
  std::vector<u32> cuts(bool clean) const;
  // For at most `lanes`, and no more than make the largest share smaller: by lane, then by link.
  // The first lane has the last items.
  std::vector<LaneShare> deal(const std::vector<u32>& cuts, u32 lanes) const;

 private:
  struct Link {
    const CheckedNode* node;
    Shape shape;
    u32 items;
    u32 each;  // elements of its first output for an item
  };

  u32 items() const { return links_[pivot_].items; }
  std::vector<LaneShare> trace(Range items) const;

  std::vector<Link> links_;
  u32 pivot_ = 0;
};

}  // namespace headrace::detail
