target_sources(headrace PRIVATE branches.cpp buffer_endpoint.cpp closed_inputs.cpp latency_histogram.cpp fault_attribution.cpp
  host_nodes.cpp link_endpoints.cpp log.cpp monitor_thread.cpp parameter_versions.cpp record_accounting.cpp
  report_samples.cpp runner.cpp running_plan.cpp sink_endpoint.cpp source_endpoint.cpp stage_log_reader.cpp stderr_log.cpp
  team_shutdown.cpp time_profile.cpp wait_graph.cpp watchdog.cpp)
