headrace_add_tests(nodes_tests camera_test.cpp reassembler_test.cpp udp_test.cpp)
# A program of its own, since it replaces the C library's `fdatasync`.
headrace_add_tests(file_sinks_tests file_sinks_test.cpp)
