headrace_add_tests(engine_tests branches_test.cpp exchange_test.cpp feedback_test.cpp hold_test.cpp
  joins_test.cpp last_results_test.cpp lease_test.cpp policies_test.cpp random_graphs_test.cpp
  ring_test.cpp stage_contract_test.cpp team_test.cpp varying_counts_test.cpp windows_test.cpp wraparound_test.cpp)
target_link_libraries(engine_tests PRIVATE word_stream_fixture graph_fixture)
# Ten million records pass through these.
if(NOT HEADRACE_SANITIZE MATCHES thread)
  target_compile_options(engine_tests PRIVATE -O1)
endif()
