add_executable(headrace_fuzz main.cpp files.cpp pipelines.cpp protocols.cpp)
target_include_directories(headrace_fuzz PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_fuzz PRIVATE headrace::images headrace::toml)
target_link_options(headrace_fuzz PRIVATE -fsanitize=fuzzer)
