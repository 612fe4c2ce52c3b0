headrace_add_tests(array_tests conversion_test.cpp parameters_test.cpp)
headrace_add_stages(array_tests HEADERS stages.hpp SAMPLES u32 STAGES headrace::test::LookUp)
