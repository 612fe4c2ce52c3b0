target_sources(headrace_set_up PRIVATE array_settings.cpp counters_json.cpp packed_graph.cpp protocol.cpp
  remote_run.cpp server.cpp)
