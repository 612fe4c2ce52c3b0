target_sources(headrace PRIVATE buffer_end.cpp closed_inputs.cpp counts.cpp fault_attribution.cpp
  host_nodes.cpp link_ends.cpp log.cpp monitor.cpp parameter_versions.cpp record_accounting.cpp
  report_samples.cpp runner.cpp sink_end.cpp source_end.cpp stage_log_reader.cpp stderr_log.cpp
  team_shutdown.cpp time_profile.cpp wait_graph.cpp watchdog.cpp)
