// Shares a program out among the blocks of a team, and gives its buffers their places.
//
// Every block has the same memory for computed values. A step is either worked out whole by each
// block, or split: then each works out a stretch of the results. Those stay in their block if only
// the same block's part of a later step reads them, and are otherwise sent to all. Steps that do
// not depend on one another form a phase, which ends with one barrier or one exchange.
#pragma once

#include <algorithm>

#include "model/program.hpp"

namespace headrace::detail::model {

// What a team's blocks have to offer.
struct TeamRoom {
  std::vector<u32> blocks;  // the numbers to choose among
  u32 cluster_blocks = 0;
  u64 shared_bytes = 0;  // in a block, for computed values and weights
  u32 value_bytes = 4;
  u32 weight_bytes = 4;     // of a layer's
  bool splits_all = false;  // whether or not that pays
};

struct StepShare {
  u32 first_in(u32 block, u32 size) const { return first_of_part(block, each, size); }

  u32 each = 0;  // results in one block
  u32 phase = 0;
  u32 slot = 0;  // if it is sent: that of its first result in the phase's exchange
  bool is_sent = false;
  bool is_on_chip = false;  // its weights
  u64 weight_bytes = 0;     // in one block, roughly
};

struct Distribution {
  u32 blocks = 1;
  std::vector<StepShare> shares;  // by step
  u32 memory = 0;                 // values in a block
  u32 slots = 0;                  // in the longest exchange
};

// What a block has left for weights, beside its computed values.
u64 room_for_weights(u64 memory_bytes, u64 shared_bytes);

// The axes of one block's part of a step. Empty if `each` results are no such part.
std::optional<Nest> part_of(Nest nest, u32 each);

// Sorts the steps by phase, sets `Buffer::at`, and turns `Step::places` into lookups. A block reads
// its inputs where they lie if `inputs_lie_apart`. Throws `ModelError`.
Distribution distribute(Program& program, const TeamRoom& room, bool inputs_lie_apart);

}  // namespace headrace::detail::model
