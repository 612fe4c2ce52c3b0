headrace_add_tests(opencl_tests body_test.cpp refusals_test.cpp window_test.cpp)
headrace_add_stages(opencl_tests HEADERS stages.hpp SAMPLES float STAGES
  headrace::test::Recital headrace::test::Weigh headrace::test::Tally headrace::test::Sift
  headrace::test::Excerpt headrace::test::Greedy headrace::test::Garbled headrace::test::Pair
  headrace::test::Reserved)
