headrace_add_tests(run_tests copy_pool_test.cpp counters_test.cpp destructor_test.cpp
  fault_test.cpp graph_stop_test.cpp live_parameters_test.cpp neighbour_test.cpp
  random_rewire_test.cpp random_stop_test.cpp rewire_test.cpp shared_card_test.cpp
  side_branch_test.cpp stage_log_test.cpp stall_test.cpp stderr_log_test.cpp stop_test.cpp)
target_link_libraries(run_tests PRIVATE word_stream_fixture graph_fixture)
