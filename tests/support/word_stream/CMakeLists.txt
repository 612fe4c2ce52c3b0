# The fixture that sends records of u32 through one stage.
headrace_add_fixture(word_stream_fixture)
if(NOT HEADRACE_SANITIZE MATCHES thread)
  target_compile_options(word_stream_fixture PRIVATE -O1)
endif()
headrace_add_stages(word_stream_fixture HEADERS stages.hpp SAMPLES u32 STAGES
  headrace::test::TeamCalls headrace::test::RunningTotal headrace::test::CountUp
  headrace::test::Faulty)
