headrace_add_tests(engine_tests
  camera_test.cpp lease_test.cpp ring_test.cpp setup_test.cpp stop_test.cpp team_test.cpp
  doctor_test.cpp fault_test.cpp neighbour_test.cpp remote_test.cpp watch_test.cpp
  shared_card_test.cpp stderr_log_test.cpp)
# Ten million records pass through these.
if(NOT HEADRACE_SANITIZE MATCHES thread)
  target_compile_options(engine_tests PRIVATE -O1)
endif()
headrace_add_stages(engine_tests HEADERS stages.hpp SAMPLES u32 STAGES
  headrace::test::TeamCalls headrace::test::RunningTotal headrace::test::CountUp
  headrace::test::Wreck)
target_sources(engine_tests PRIVATE compile_test.cpp)
