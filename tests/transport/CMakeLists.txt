headrace_add_tests(transport_tests bad_peer_test.cpp cross_process_parameters_test.cpp
  handshake_test.cpp process_group.cpp processes_test.cpp)
target_link_libraries(transport_tests PRIVATE graph_fixture)
target_include_directories(transport_tests PRIVATE ${PROJECT_SOURCE_DIR}/bench/links)
target_include_directories(transport_tests SYSTEM PRIVATE ${HEADRACE_UCX_HEADERS})
