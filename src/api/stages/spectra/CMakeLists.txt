target_sources(headrace_set_up PRIVATE nodes.cpp taper.cpp transform_tables.cpp windows.cpp)
target_sources(headrace PRIVATE convolutions.cpp cpu_transform.cpp fft.cpp)
if(NOT HEADRACE_SANITIZE AND NOT HEADRACE_LINT)
  set_source_files_properties(convolutions.cpp TARGET_DIRECTORY headrace
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
