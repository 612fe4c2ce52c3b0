// How a block's threads divide its part of a step among them.
//
// A thread works out a tile of results at once, so that it loads each value once for all of them.
// The `lanes` threads of an item share one tile, and take its summands in turn, a run at a time.
#pragma once

#include "model/program.hpp"

namespace headrace::detail::model {

inline constexpr u32 block_threads = 256;

// What a schedule depends on.
struct StepForm {
  struct Source {     // an operand of the summand
    u32 bytes;        // of one value
    bool is_packed;   // a constant, laid out in the order in which it is read
    bool is_aligned;  // its first value starts a vector, in every block
    auto operator<=>(const Source&) const = default;
  };

  Nest kept;  // of one block's part
  Nest summed;
  std::vector<Source> sources;
  u32 summand_cost = 0;
  u32 result_cost = 0;
  u32 receivers = 0;  // the blocks that each result is sent to

  auto operator<=>(const StepForm&) const = default;
};

struct Schedule {
  // How a source's values are loaded for one run of one tile.
  struct Loads {
    u32 width;     // values in one load
    Dims offsets;  // of each value, from the tile's first and the run's
  };

  Schedule(const StepForm& form, Dims tile, u32 lanes, u32 run);

  // With these strides along the kept axes: the offset of each item's first result, and of each
  // result within a tile.
  Layout item_layout(const Dims& strides) const;
  Layout tile_layout(const Dims& strides) const;
  // With these along the summed axes: the offset of each run, and of each summand within one.
  Layout run_layout(const Dims& strides) const;
  Layout summand_layout(const Dims& strides) const;
  // The number of each item among those that a source with these strides tells apart.
  Layout distinct_items(const Dims& strides) const;
  Loads loads_of(const StepForm& form, u32 source) const;
  // Of the block's results, which lie in order.
  Dims result_strides() const;
  // The tile, with padding that lets each step of combining the lanes halve it.
  u32 padded_tile() const { return left * (lanes / alike); }

  Dims lengths;  // of the kept axes
  Dims summed_lengths;
  Dims tile;  // along each kept axis
  u32 lanes;
  u32 run;  // neighbouring summands
  u32 tile_size = 1;
  u32 items = 1;
  u32 rounds;  // in which the block's threads go through the items
  u32 runs = 0;
  u32 unrolled = 1;  // runs of a lane in one turn of its loop
  u32 turns = 1;
  u32 left;   // results that a thread holds once the lanes are combined
  u32 alike;  // threads that then hold the same results
};

// The one that a rough model of the GPU finds quickest.
Schedule best_schedule(const StepForm& form);

}  // namespace headrace::detail::model
