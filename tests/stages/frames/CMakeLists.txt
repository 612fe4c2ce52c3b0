headrace_add_tests(frames_tests
  reference.cpp centroid_test.cpp chains_test.cpp pixels_test.cpp plan_test.cpp regions_test.cpp shapes_test.cpp
  flux_test.cpp slopes_test.cpp spots_test.cpp unpack_test.cpp)
target_sources(frames_tests PRIVATE compile_test.cpp)
