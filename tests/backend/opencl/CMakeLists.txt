headrace_add_tests(opencl_tests body_test.cpp call_window_test.cpp refusals_test.cpp)

set(stages EchoParameters Weigh RunningSums FirstOfRange CopyRanges Greedy BadBody Pair Reserved)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(opencl_tests HEADERS stages.hpp SAMPLES float STAGES ${stages})
