// Decides which stages fuse.
#pragma once

#include "plan/plan.hpp"

namespace headrace::detail {

// Empty if the two contradict each other.
std::optional<Placement> merged(Placement a, const Placement& b);

// The role that a node fuses into, if any.
std::optional<u32> role_to_join(const Plan& plan, u32 index, u32 before, u32 gpu,
                                const Capacity& capacity, bool fuse);

}  // namespace headrace::detail
