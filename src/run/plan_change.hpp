// The difference between two plans: which nodes go on, and how their state gets from the one's
// memory into the other's.
#pragma once

#include <headrace/rewiring.hpp>
#include <map>
#include <set>

#include "backend/plan_layout.hpp"

namespace headrace::detail {

class PlanChange {
 public:
  // Both plans must outlast it. Throws `InputError` if a node's state cannot be carried over.
  PlanChange(const Plan& from, const Plan& to, const std::set<std::string>& kept_ends);

  // The earlier plan's node that goes on as this one, if any.
  std::optional<u32> former(u32 node) const { return formers_[node]; }
  bool goes_on(u32 former_node) const { return std::ranges::count(formers_, former_node) != 0; }
  Rewiring summary() const;

  // The earlier plan's roles that must have ended before this one begins.
  std::set<u32> awaited_by(u32 role) const;

  // Before the cut: tells the earlier plan's teams which of their stages give no last result, and
  // the later one's relays whether records may be missing.
  void announce(const PlanLayout& from, const PlanLayout& to) const;
  // Gives a role that has not begun its share of these roles' state.
  void carry_state(const PlanLayout& from, const PlanLayout& to, u32 role,
                   const std::set<u32>& ended_roles) const;

 private:
  // A stage's place in a plan.
  struct Place {
    u32 role;
    u32 index;  // among the role's stages
    u32 node;
  };
  struct KeptStage {
    Place from;
    Place to;
  };
  // An input whose record the role keeps: a held or a delayed one.
  struct KeptInput {
    RingPlan::Reader from;
    RingPlan::Reader to;
  };
  class SavedRole;

  void find_kept_inputs();
  void check_carried(const KeptStage& stage) const;
  void carry_stage(const KeptStage& stage, const SavedRole& from, SavedRole& to) const;

  const Plan& from_;
  const Plan& to_;
  std::vector<std::optional<u32>> formers_;
  std::vector<KeptStage> kept_stages_;  // that have state
  std::vector<KeptInput> kept_inputs_;
};

}  // namespace headrace::detail
