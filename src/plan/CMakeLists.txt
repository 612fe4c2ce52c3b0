target_sources(headrace_set_up PRIVATE form_grids.cpp form_rings.cpp fuse_and_place.cpp form_teams.cpp
  fusion.cpp lane_choice.cpp lane_split.cpp plan.cpp shared_memory_budget.cpp)
