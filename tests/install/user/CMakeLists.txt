# A user's project, which the tests copy out of the checkout and build.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(CHECKOUT)
  add_subdirectory(${CHECKOUT} headrace)
  add_executable(count_peaks count_peaks.cpp)
  target_link_libraries(count_peaks PRIVATE headrace::headrace)
  return()
endif()

find_package(headrace 0.2 REQUIRED COMPONENTS toml)
add_executable(count_peaks count_peaks.cpp)
target_link_libraries(count_peaks PRIVATE headrace::headrace headrace::toml)
headrace_add_stages(count_peaks HEADERS remove_mean.hpp STAGES RemoveMean)

foreach(part headrace::images headrace::camera)
  if(TARGET ${part})
    target_link_libraries(count_peaks PRIVATE ${part})
  endif()
endforeach()
