headrace_add_tests(plan_tests devices_test.cpp placement_test.cpp plan_test.cpp ring_layout_test.cpp)
target_link_libraries(plan_tests PRIVATE graph_fixture)
