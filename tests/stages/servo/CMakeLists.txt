headrace_add_tests(servo_tests
  deadline_test.cpp integrator_test.cpp lanes_test.cpp limiter_test.cpp matvec_test.cpp
  pid_test.cpp state_space_test.cpp strips_test.cpp)
headrace_add_stages(servo_tests HEADERS stages.hpp STAGES headrace::test::Neighbours)
target_sources(servo_tests PRIVATE compile_test.cpp)
