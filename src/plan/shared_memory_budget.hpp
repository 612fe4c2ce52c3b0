// Sizes the working memory of a role's teams, and decides what of it lies in a block's shared
// memory.
#pragma once

#include <functional>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <vector>

#include "plan/plan.hpp"

namespace headrace::detail {

// The scratch bytes of the team that needs most. This leaves out the heads of input rings, whose
// size depends on other roles' lanes.
u64 scratch_of(const Plan& plan, const RolePlan& role);

// The length of a stage's `Kept` array. Each lane has its own, for its share of the input.
u32 kept_size_of(const Plan& plan, const RolePlan& role, u32 stage_index);

using ValuesOf = std::function<const StageValues&(u32 node)>;

// The arrays of the role's stages, in the order in which they get shared memory: the smallest
// first.
std::vector<CachedArray> cached_arrays_of(const Plan& plan, const RolePlan& role,
                                          const ValuesOf& values_of);

// Whether the role's scratch fits in a block's shared memory, and whether all its arrays do too.
bool scratch_fits_on_chip(const Plan& plan, const RolePlan& role, const Capacity& capacity);
bool fits_on_chip(const Plan& plan, const RolePlan& role, const Capacity& capacity);

// Sets the role's sizes, and the traits that follow from them, once all roles have their teams.
void assign_memory(const Plan& plan, RolePlan& role, const Capacity& capacity);

// Checks that the shares of a running role's lanes are still enough under these values. Throws
// `InputError`.
void check_shares(const Plan& plan, const RolePlan& role, u32 node, const StageValues& values);

// A generated stage's arrays along `blocks` keep their size, and get shared memory before all
// others. So if they fit at the start they always do, and its code can rely on where they lie.
bool has_pinned_arrays_on_chip(const Plan& plan, const RolePlan& role);

// Of the role's arrays that have a row for each item, which its lanes share out.
u64 matrix_bytes(const Plan& plan, const RolePlan& role);

}  // namespace headrace::detail
