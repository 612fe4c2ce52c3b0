target_sources(headrace_set_up PRIVATE bound_stage.cpp checked_graph.cpp node_order.cpp
  partition.cpp port_names.cpp process_agreement.cpp processes.cpp side_branches.cpp stage_requirements.cpp stage_source.cpp)
