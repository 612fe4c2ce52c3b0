if(HEADRACE_SANITIZE)
  # The command plays these records in `feed --simulate`.
  add_library(headrace_bench STATIC absent.cpp daq_records.cpp)
  target_include_directories(headrace_bench PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_link_libraries(headrace_bench PRIVATE headrace::headrace)
  return()
endif()

find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(headrace_bench STATIC
  atom_records.cpp atoms.cpp
  bench.cpp daq.cpp daq_records.cpp dma.cpp file.cpp foundations.cpp iterate.cpp frame.cpp frame_records.cpp loop_records.cpp loops.cpp
  network_file.cpp network_records.cpp networks.cpp ping.cpp report.cpp
  soak_loop.cpp spectra.cpp spectrum_records.cpp stop.cpp udp.cpp)
target_include_directories(headrace_bench PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_libraries(headrace_bench
  PRIVATE headrace::headrace fmt::fmt-header-only nlohmann_json::nlohmann_json)

if(HEADRACE_HAS_NVCC)
  target_sources(headrace_bench PRIVATE all.cu)
  target_compile_definitions(headrace_bench PRIVATE HEADRACE_BASELINES=true)
else()
  target_compile_definitions(headrace_bench PRIVATE HEADRACE_BASELINES=false)
endif()

# Its baseline links UCX, which the command must start without.
find_library(HEADRACE_UCP_LIBRARY ucp)
if(TARGET headrace_ucx AND HEADRACE_UCP_LIBRARY)
  find_package(CLI11 REQUIRED)
  add_executable(bench_links links/by_headrace.cpp links/by_ucx.cpp links/forks.cpp links/main.cpp)
  # It only reads the flags, and CLI11 is slow to optimise.
  set_source_files_properties(links/main.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)
  target_include_directories(bench_links PRIVATE ${PROJECT_SOURCE_DIR}/examples)
  target_include_directories(bench_links SYSTEM PRIVATE ${HEADRACE_UCX_HEADERS})
  target_link_libraries(bench_links PRIVATE headrace_bench headrace::headrace ${HEADRACE_UCP_LIBRARY}
    CLI11::CLI11 fmt::fmt-header-only nlohmann_json::nlohmann_json)
endif()

# The report names the commit, so each new one configures again.
execute_process(COMMAND git describe --always --dirty WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(EXISTS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
endif()
set_source_files_properties(report.cpp PROPERTIES
  COMPILE_DEFINITIONS HEADRACE_COMMIT="${commit}" COMPILE_OPTIONS ${HEADRACE_OPTIMISE_LIGHTLY})
