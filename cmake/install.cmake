# What `cmake --install` and the .deb hold. Each file finds the others by a relative path.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/headrace)
set(staging ${PROJECT_BINARY_DIR}/package)

# Installs TARGETS, each as headrace::NAME, in the export file of PART.
function(headrace_install part)
  foreach(target IN LISTS ARGN)
    string(REGEX REPLACE "^headrace_" "" name ${target})
    set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} EXCLUDE_FROM_ALL OFF)
  endforeach()
  install(TARGETS ${ARGN} EXPORT headrace-${part}
    OBJECTS DESTINATION ${CMAKE_INSTALL_LIBDIR}/headrace
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(EXPORT headrace-${part} NAMESPACE headrace:: DESTINATION ${package_dir})
endfunction()

install(DIRECTORY include/headrace TYPE INCLUDE)
install(TARGETS headrace_shm_shared)
headrace_install(core headrace headrace_shm)
headrace_install(images headrace_images headrace_library_readers)
set(libraries -lheadrace)
if(TARGET headrace_toml)
  headrace_install(toml headrace_toml)
  string(PREPEND libraries "-lheadrace_toml ")
endif()
if(TARGET headrace_aravis)
  headrace_install(camera headrace_camera headrace_aravis)
endif()
if(TARGET headrace_cli)
  install(TARGETS headrace_cli)
endif()

configure_file(cmake/headrace-config.cmake.in ${staging}/headrace-config.cmake @ONLY)
# Until 1.0, a new minor version may break a program.
write_basic_package_version_file(${staging}/headrace-config-version.cmake
  COMPATIBILITY SameMinorVersion)
install(FILES ${staging}/headrace-config.cmake ${staging}/headrace-config-version.cmake
  cmake/add_stages.cmake cmake/cuda_standard.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
foreach(name headrace headrace-shm)
  configure_file(cmake/${name}.pc.in ${staging}/${name}.pc @ONLY)
  install(FILES ${staging}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endforeach()

if(PROJECT_IS_TOP_LEVEL)
  include(cmake/deb.cmake)
endif()
