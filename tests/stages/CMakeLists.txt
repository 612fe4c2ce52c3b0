headrace_add_tests(stages_tests compile_test.cpp flags_test.cpp lengths_test.cpp
  basic/average_test.cpp basic/convert_test.cpp basic/histogram_test.cpp basic/split_test.cpp
  signal/baseline_test.cpp signal/cfd_test.cpp signal/continuous_test.cpp
  signal/decimate_test.cpp signal/fir_test.cpp signal/gpu_transform_test.cpp)
headrace_add_stages(stages_tests HEADERS stages.hpp SAMPLES float STAGES headrace::test::Counted)

add_subdirectory(frames)
add_subdirectory(numbers)
add_subdirectory(peaks)
add_subdirectory(servo)
