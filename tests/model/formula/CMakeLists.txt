headrace_add_tests(formula_tests float_functions_test.cpp formula_test.cpp kernels_test.cpp
  select_test.cpp)
headrace_add_stages(formula_tests HEADERS stages.hpp STAGES headrace::test::MakeEvents)
