add_subdirectory(formula)

# For tests/python/test_emulated_networks.py.
add_executable(write_network emulated/write_network.cpp)
headrace_set_test_flags(write_network)
target_link_libraries(write_network PRIVATE headrace_test_support)
