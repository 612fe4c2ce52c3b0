find_package(GTest REQUIRED)
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)
include(GoogleTest)

set(kernel_cache HEADRACE_CACHE_DIR=${PROJECT_BINARY_DIR}/kernel-cache)

# The tests' own code is built for a quick compile, with the same flags in every preset, so that the
# `address` build takes its objects from the `release` build through ccache. The thread sanitizer
# must see every access, and a .cu file also holds the product's code: those are instrumented.
string(TOUPPER "${CMAKE_BUILD_TYPE}" config)
set(CMAKE_CXX_FLAGS_${config} -D_GLIBCXX_ASSERTIONS)
set(CMAKE_CUDA_FLAGS_${config} "")
function(headrace_set_test_flags name)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  if(HEADRACE_SANITIZE MATCHES thread OR (HEADRACE_SANITIZE AND ARGN MATCHES "\\.cu$"))
    target_compile_options(${name} PRIVATE -g1)
  else()
    get_target_property(options ${name} COMPILE_OPTIONS)
    list(FILTER options EXCLUDE REGEX "sanitize|asan")
    set_target_properties(${name} PROPERTIES COMPILE_OPTIONS "${options}")
  endif()
endfunction()

add_library(headrace_test_support STATIC support/backends.cpp support/stage_harness.cpp)
headrace_set_test_flags(headrace_test_support)
target_include_directories(headrace_test_support PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_test_support PUBLIC headrace GTest::gmock GTest::gtest_main)
if(NOT HEADRACE_HAS_CUDA)
  # It stays out of the translation unit that the presets share.
  target_sources(headrace_test_support PRIVATE support/no_cuda.cpp)
  set_source_files_properties(support/no_cuda.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

# Code that several test programs share. Its stages register themselves, so no archive will do.
function(headrace_add_fixture name)
  add_library(${name} OBJECT ${ARGN})
  headrace_set_test_flags(${name})
  target_link_libraries(${name} PUBLIC headrace_test_support)
endfunction()

# A test program. Each of its tests has a deadline.
function(headrace_add_tests name)
  add_executable(${name} ${ARGN})
  headrace_set_test_flags(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE headrace_test_support)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300
    LABELS ${name} ENVIRONMENT ${kernel_cache})
endfunction()

# Has this folder's write_cases.py ask a Python MODULE for the results that TARGET expects. The other
# arguments are the files that the script imports. FILE lies beside the program, so that the two can
# be copied to another machine.
function(headrace_write_cases target file module)
  execute_process(COMMAND ${Python3_EXECUTABLE} -c "import ${module}"
    RESULT_VARIABLE is_missing ERROR_QUIET)
  if(is_missing)
    message(WARNING "Headrace: ${Python3_EXECUTABLE} has no ${module}, so the random cases of "
                    "${target} will fail; install it, or name another Python with -DPython3_EXECUTABLE")
    return()
  endif()
  set(folder ${CMAKE_CURRENT_BINARY_DIR})
  if(CMAKE_RUNTIME_OUTPUT_DIRECTORY)
    set(folder ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  endif()
  add_custom_command(OUTPUT ${folder}/${file}
    COMMAND ${CMAKE_COMMAND} -E make_directory ${folder}
    COMMAND Python3::Interpreter -B ${CMAKE_CURRENT_SOURCE_DIR}/write_cases.py ${folder}/${file}
    DEPENDS write_cases.py ${ARGN}
    COMMENT "Asking ${module} for the random cases of ${target}" VERBATIM)
  target_sources(${target} PRIVATE ${folder}/${file})
endfunction()

# A test for each Python module in this folder. The other arguments are NAME=VALUE, for the
# environment.
function(headrace_add_python_tests prefix)
  set(environment ${kernel_cache} HEADRACE_SANITIZE=${HEADRACE_SANITIZE} ${ARGN})
  file(GLOB modules CONFIGURE_DEPENDS test_*.py)
  foreach(module IN LISTS modules)
    cmake_path(GET module STEM name)
    add_test(NAME ${prefix}.${name} COMMAND Python3::Interpreter -B -m unittest -v ${name}
             WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
    set_tests_properties(${prefix}.${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${environment}")
  endforeach()
endfunction()

add_subdirectory(support/graphs)
add_subdirectory(support/word_stream)
foreach(folder api arrays tools control nodes formats resident run backend model plan graph stages engine)
  add_subdirectory(${folder})
endforeach()
if(TARGET headrace_ucx)
  add_subdirectory(transport)
endif()
if(NOT HEADRACE_SANITIZE)
  add_subdirectory(promela)
  add_subdirectory(pack)
endif()
if(HEADRACE_TOOLS)
  add_subdirectory(cli)
endif()
if(HEADRACE_TOOLS AND NOT HEADRACE_SANITIZE)
  add_subdirectory(docs)
  add_subdirectory(examples)
  if(HEADRACE_INSTALL)
    add_subdirectory(install)
  endif()
endif()
if(HEADRACE_PYTHON)
  add_subdirectory(python)
endif()
