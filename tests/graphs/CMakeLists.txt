headrace_add_tests(graphs_tests
  flow.cpp random_graph.cpp branches_test.cpp counts_test.cpp devices_test.cpp feedback_test.cpp
  joins_test.cpp journal_test.cpp live_test.cpp placement_test.cpp plan_test.cpp policies_test.cpp
  random_test.cpp refusals_test.cpp stop_test.cpp windows_test.cpp moments_test.cpp stall_test.cpp
  wraps_test.cpp destructor_test.cpp)
target_sources(graphs_tests PRIVATE compile_test.cpp)
if(TARGET headrace_net)
  target_sources(graphs_tests PRIVATE crew.cpp processes_test.cpp rogue_test.cpp handshake_test.cpp
    shared_changes_test.cpp)
  target_include_directories(graphs_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/links)
  target_include_directories(graphs_tests SYSTEM PRIVATE ${HEADRACE_UCX_HEADERS})
endif()

set(stages Affine Ripple Lookup Guard Prefix Mix Append Split Route Keep Select Digest Total Boxcar
  Cut Say)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(graphs_tests HEADERS stages.hpp STAGES ${stages})
headrace_write_cases(graphs_tests graphs_cases.txt numpy reference.py)
