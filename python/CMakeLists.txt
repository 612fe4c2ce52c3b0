# The tests' interpreter is the one that must be able to import the module.
if(Python3_EXECUTABLE AND NOT Python_EXECUTABLE)
  set(Python_EXECUTABLE ${Python3_EXECUTABLE})
endif()
# scikit-build-core brings this component to an older CMake.
if(CMAKE_VERSION VERSION_GREATER_EQUAL 3.26 OR SKBUILD)
  set(stable_abi OPTIONAL_COMPONENTS Development.SABIModule)
endif()
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${stable_abi})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED HINTS ${nanobind_folder})

set(package ${CMAKE_CURRENT_BINARY_DIR}/headrace)
nanobind_add_module(headrace_python STABLE_ABI NB_SUPPRESS_WARNINGS NB_DOMAIN headrace
  native/batch.cpp native/ends.cpp native/gpu_arrays.cpp native/launched.cpp native/module.cpp
  native/pipeline.cpp native/recording.cpp native/run.cpp native/searches.cpp)
set_target_properties(headrace_python PROPERTIES
  OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package})
target_compile_definitions(headrace_python PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_compile_options(headrace_python PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
# The core's symbols stay private, so another copy of it in the process cannot take their place.
target_link_options(headrace_python PRIVATE LINKER:--exclude-libs,ALL)
target_link_libraries(headrace_python PRIVATE headrace::images)

# nanobind's own sources are one translation unit, which is not ours to lint.
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES
      SOURCES ${NB_DIR}/src/nb_combined.cpp EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${library} PRIVATE -w ${HEADRACE_OPTIMISE_LIGHTLY})
  endif()
endforeach()

# With these links, the build's python/ folder holds a package that can be imported.
file(GLOB files RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/headrace CONFIGURE_DEPENDS headrace/*.py*
  headrace/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(name IN LISTS files)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/headrace/${name} ${package}/${name} SYMBOLIC)
endforeach()
