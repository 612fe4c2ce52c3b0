# A program that links headrace::camera has nodes of type `camera`, if Aravis was found.
add_library(headrace_camera INTERFACE)
add_library(headrace::camera ALIAS headrace_camera)

if(HEADRACE_ARAVIS)
  find_package(PkgConfig QUIET)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(ARAVIS QUIET aravis-0.8>=0.8.25)
  endif()
endif()
if(NOT HEADRACE_ARAVIS OR NOT ARAVIS_FOUND)
  headrace_note_missing(cameras HEADRACE_ARAVIS libaravis-dev libusb-1.0-0-dev pkgconf)
  return()
endif()

add_library(headrace_aravis OBJECT EXCLUDE_FROM_ALL aravis_camera.cpp library.cpp)
set_target_properties(headrace_aravis PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)
target_compile_options(headrace_aravis PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
# Headers only: the library is loaded at run time.
target_include_directories(headrace_aravis SYSTEM PRIVATE ${ARAVIS_INCLUDE_DIRS})
target_include_directories(headrace_aravis PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_aravis PUBLIC headrace ${CMAKE_DL_LIBS})
# The core's reference to it is weak, and would pull nothing out of an archive.
target_link_libraries(headrace_camera INTERFACE
  $<TARGET_OBJECTS:$<TARGET_NAME:headrace_aravis>> headrace_aravis)
