# A program of its own, since it replaces the C library's `fdatasync`.
headrace_add_tests(outputs_tests file_sinks_test.cpp)
