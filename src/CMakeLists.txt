# The core library. Each folder adds its own sources.
find_package(Threads REQUIRED)

# The headers that stages are compiled with at run time.
set(root ${PROJECT_SOURCE_DIR}/include)
file(GLOB_RECURSE headers RELATIVE ${root} CONFIGURE_DEPENDS ${root}/headrace/stage.hpp
  ${root}/headrace/detail/*.hpp ${root}/headrace/stages/*.hpp
  ${root}/headrace/*.cl)
list(FILTER headers EXCLUDE REGEX "user_kernel/|platform/host_")
list(JOIN headers "," names)
list(TRANSFORM headers PREPEND ${root}/)
add_custom_command(OUTPUT embedded.cpp
  COMMAND ${CMAKE_COMMAND} -DROOT=${root} -DHEADERS=${names} -DOUTPUT=embedded.cpp
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${headers} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  COMMENT "Embedding the device headers" VERBATIM)

function(headrace_set_core_flags part)
  set_target_properties(${part} PROPERTIES POSITION_INDEPENDENT_CODE ON VISIBILITY_INLINES_HIDDEN ON)
  target_compile_features(${part} PUBLIC cxx_std_20)
  target_compile_options(${part} PRIVATE -fno-semantic-interposition)
  target_include_directories(${part} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
    PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${part} PRIVATE headrace::shm)
endfunction()

# What only sets a run up is built for a quick compile and a small binary.
add_library(headrace_set_up OBJECT)
headrace_set_core_flags(headrace_set_up)
target_compile_options(headrace_set_up PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})

add_library(headrace STATIC
  ${CMAKE_CURRENT_BINARY_DIR}/embedded.cpp $<TARGET_OBJECTS:headrace_set_up>)
add_library(headrace::headrace ALIAS headrace)
headrace_set_core_flags(headrace)
# Floating-point exceptions and errno would keep a loop with a condition or a root from being
# vectorised. No result changes without them.
target_compile_options(headrace PRIVATE -fno-trapping-math -fno-math-errno)
target_link_libraries(headrace PUBLIC Threads::Threads PRIVATE ${CMAKE_DL_LIBS})

foreach(folder api tools control nodes transport formats resident run backend model plan graph ring base)
  add_subdirectory(${folder})
endforeach()
