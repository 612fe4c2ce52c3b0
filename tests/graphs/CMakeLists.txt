headrace_add_tests(graphs_tests
  flow.cpp random_graph.cpp branches_test.cpp counts_test.cpp devices_test.cpp feedback_test.cpp
  joins_test.cpp journal_test.cpp live_test.cpp placement_test.cpp plan_test.cpp policies_test.cpp
  random_test.cpp refusals_test.cpp stop_test.cpp windows_test.cpp moments_test.cpp stall_test.cpp
  wraps_test.cpp)
target_sources(graphs_tests PRIVATE compile_test.cpp)
if(TARGET headrace_net)
  target_sources(graphs_tests PRIVATE crew.cpp processes_test.cpp rogue_test.cpp)
  target_include_directories(graphs_tests SYSTEM PRIVATE ${HEADRACE_UCX_HEADERS})
endif()

set(stages Affine Ripple Lookup Guard Prefix Mix Append Split Route Keep Select Digest Total Boxcar
  Cut Say)
list(TRANSFORM stages PREPEND headrace::test::)
headrace_add_stages(graphs_tests HEADERS stages.hpp STAGES ${stages})

execute_process(COMMAND ${Python3_EXECUTABLE} -c "import numpy" RESULT_VARIABLE no_numpy ERROR_QUIET)
if(no_numpy)
  message(WARNING "Headrace: ${Python3_EXECUTABLE} has no NumPy, so the RandomGraphs tests will "
                  "fail; install it, or name another Python with -DPython3_EXECUTABLE")
  return()
endif()

# The case file lies beside the program, so that the two can be copied to another machine.
set(folder ${CMAKE_CURRENT_BINARY_DIR})
if(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
  set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
endif()
add_custom_command(OUTPUT ${folder}/graphs_cases.txt
  COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
  COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_cases.py
          ${folder}/graphs_cases.txt
  DEPENDS write_cases.py reference.py
  COMMENT "Asking NumPy for the results of random graphs" VERBATIM)
target_sources(graphs_tests PRIVATE ${folder}/graphs_cases.txt)
