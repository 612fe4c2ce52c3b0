target_sources(headrace PRIVATE buffer_endpoint.cpp latency_histogram.cpp log.cpp
  parameter_versions.cpp record_accounting.cpp report_samples.cpp sink_endpoint.cpp sink_ring.cpp
  source_endpoint.cpp source_ring.cpp stderr_log.cpp time_profile.cpp)
target_sources(headrace_set_up PRIVATE branches.cpp closed_inputs.cpp fault_attribution.cpp
  hand_over.cpp host_nodes.cpp link_endpoints.cpp monitor_thread.cpp plan_change.cpp rewire.cpp
  run_totals.cpp runner.cpp running_plan.cpp stage_log_reader.cpp team_shutdown.cpp wait_graph.cpp
  watchdog.cpp)
