// Cuts the work of a chain of stages into a share for each lane.
#pragma once

#include <vector>

#include "graph/checked_graph.hpp"

namespace headrace::detail {

// The work is counted in items: those of the chain's last stage with `reads`, or its elements if it
// has only maps.
class LaneSplit {
 public:
  // Whether each stage of the chain can work on a part of a record.
  static bool is_possible(const CheckedGraph& checked, const std::vector<u32>& nodes);

  LaneSplit(const CheckedGraph& checked, const std::vector<u32>& nodes);

  u32 items() const { return stages_[pivot_].items; }
  // What a record costs, counted in samples.
  u64 work() const;
  // How many of the input's elements lie before or after all that is read.
  u32 unread() const;
  // The items at which a share may begin, and last the number of items. If `disjoint`, only those
  // where no input is read on both sides.
  std::vector<u32> boundaries(bool disjoint) const;
  // The shares, by lane and then by stage. It uses at most `lanes`, and no lane that would not make
  // the largest share smaller. The first lane has the last items.
  std::vector<LaneShare> assign_shares(const std::vector<u32>& boundaries, u32 lanes) const;
  // Cuts one lane's share in the same way, into at most `count` slices in rising order.
  std::vector<LaneShare> slices_of(const LaneShare* lane, const std::vector<u32>& boundaries,
                                   u32 count) const;

 private:
  struct Stage {
    const CheckedNode* node;
    RecordShape shape;
    u32 items;
    u32 elements_per_item;  // of its first output
  };

  std::vector<LaneShare> trace(Range items) const;

  std::vector<Stage> stages_;
  u32 pivot_ = 0;  // the stage whose items are divided
};

}  // namespace headrace::detail
