headrace_add_tests(numbers_tests complex_test.cpp half_test.cpp streams_test.cpp)

set(stages ComplexArithmetic HalfArithmetic Narrow Describe NonZero Total)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(numbers_tests HEADERS stages.hpp SAMPLES f16 c64 c128 STAGES ${stages})
