headrace_add_tests(api_tests buffer_kernels_test.cpp byte_ring_test.cpp launched_test.cpp
  notifier_test.cpp pool_test.cpp setup_test.cpp)
target_link_libraries(api_tests PRIVATE word_stream_fixture graph_fixture)
