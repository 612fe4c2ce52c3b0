// Decides whether a chain of stages is worth splitting among lanes, and among how many.
#pragma once

#include "plan/plan.hpp"

namespace headrace::detail {

// From this length, running a stage on several records at once gains more than fusing it does.
inline constexpr u64 long_record = 8192;

// Whether its records are, whatever the machine.
bool is_on_host(const CheckedNode& node);

// How many lanes a chain is worth, or is asked to have. 1 if it is not to be split.
u64 shares_in(const CheckedGraph& checked, const std::vector<u32>& nodes, const Capacity& capacity);

// Whether that many lanes of a stage would read much the same input, and enough of it to matter.
bool overlaps(const CheckedGraph& checked, u32 node, u64 shares);

// Whether a GPU's lanes would each fetch their own part of the node's input across the bus.
bool is_fetched(const CheckedGraph& checked, const CheckedNode& node, bool on_gpu);

// Lanes whose parts overlap read them from the GPU's memory, so that each crosses the bus once. So
// do the blocks of an exchange, each of which reads a whole record.
bool needs_copy(const CheckedGraph& checked, u32 index, const Capacity& capacity);

// A role with one lane is still split if that spares it some of a fetch, or lets it work in slices.
void split_among_lanes(const CheckedGraph& checked, RolePlan& role, Capacity capacity);

}  // namespace headrace::detail
