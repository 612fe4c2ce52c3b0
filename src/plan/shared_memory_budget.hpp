// The working memory of a role's teams, and what of it lies on a GPU's chip.
#pragma once

#include <functional>
#include <headrace/detail/engine/parameter_snapshots.hpp>
#include <vector>

#include "plan/plan.hpp"

namespace headrace::detail {

// Of the team that needs most, but for the heads, whose room depends on other roles' lanes.
u64 scratch_of(const Plan& plan, const RolePlan& role);

using ValuesOf = std::function<const StageValues&(u32 node)>;

// The arrays of the role's stages, in the order in which they get room: the smallest first.
std::vector<CachedArray> cached_arrays_of(const Plan& plan, const RolePlan& role,
                                          const ValuesOf& values_of);

// Whether a block has room for the role's scratch and all its arrays.
bool fits_on_chip(const Plan& plan, const RolePlan& role, const Capacity& capacity);

// Sets the role's sizes, and the traits that follow from them, once all roles have their teams.
void settle_room(const Plan& plan, RolePlan& role, const Capacity& capacity);

// That the lanes of a running role can do with their shares under these values. Throws
// `InputError`.
void check_shares(const Plan& plan, const RolePlan& role, u32 node, const StageValues& values);

}  // namespace headrace::detail
