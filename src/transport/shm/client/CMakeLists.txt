# The C library of a process that feeds a run or takes its results. It needs only libc.
add_library(headrace_shm STATIC attach.c names.c ring.c)
add_library(headrace::shm ALIAS headrace_shm)

# The same as libheadrace_shm.so, for other languages. Their interpreters cannot load a sanitizer.
add_library(headrace_shm_shared SHARED attach.c names.c ring.c)
set_target_properties(headrace_shm_shared PROPERTIES OUTPUT_NAME headrace_shm
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(HEADRACE_SANITIZE)
  target_compile_options(headrace_shm_shared PRIVATE -fno-sanitize=all)
  target_link_options(headrace_shm_shared PRIVATE -fno-sanitize=all)
endif()

foreach(library headrace_shm headrace_shm_shared)
  set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF)
  target_compile_definitions(${library} PRIVATE _GNU_SOURCE)
  target_include_directories(${library} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endforeach()
