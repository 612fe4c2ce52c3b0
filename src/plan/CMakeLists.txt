target_sources(headrace_set_up PRIVATE form_rings.cpp form_roles.cpp form_teams.cpp lane_split.cpp
  plan.cpp shared_memory_budget.cpp)
