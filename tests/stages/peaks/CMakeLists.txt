find_package(nlohmann_json 3 REQUIRED)

headrace_add_tests(peaks_tests
  search.cpp definitions_test.cpp flags_test.cpp instruments_test.cpp large_test.cpp
  ranges_test.cpp refusals_test.cpp scipy_test.cpp)
target_link_libraries(peaks_tests PRIVATE nlohmann_json::nlohmann_json)
headrace_write_cases(peaks_tests peaks_cases.bin scipy reference.py signals.py)
