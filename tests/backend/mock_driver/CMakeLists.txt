# The program links the mock under the driver's own name, so the library finds it already loaded.
add_library(mock_driver SHARED mock_driver.cpp)
set_target_properties(mock_driver PROPERTIES OUTPUT_NAME cuda SOVERSION 1)
target_include_directories(mock_driver SYSTEM PRIVATE ${HEADRACE_CUDA_HEADERS})
target_include_directories(mock_driver PRIVATE ${PROJECT_SOURCE_DIR}/include)

headrace_add_tests(driver_tests driver_test.cpp launched_test.cpp)
target_include_directories(driver_tests SYSTEM PRIVATE ${HEADRACE_CUDA_HEADERS})
target_link_libraries(driver_tests PRIVATE mock_driver word_stream_fixture)
