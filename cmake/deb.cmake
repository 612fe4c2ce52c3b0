# The .deb. Its maintainer is whoever builds it, as git knows them.
foreach(field name email)
  execute_process(COMMAND git config user.${field} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
    OUTPUT_VARIABLE git_${field} OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endforeach()
if(NOT CPACK_PACKAGE_CONTACT AND git_name AND git_email)
  set(CPACK_PACKAGE_CONTACT "${git_name} <${git_email}>")
elseif(NOT CPACK_PACKAGE_CONTACT)
  set(CPACK_PACKAGE_CONTACT unknown)
endif()

set(CPACK_GENERATOR DEB)
set(CPACK_VERBATIM_VARIABLES ON)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/dist)
set(CPACK_PACKAGE_DESCRIPTION "The command, the headers and the libraries. \
The GPU back end loads NVIDIA's\ndriver and NVRTC where they are installed.")
# One package, without the Python module.
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL Unspecified)
set(CPACK_COMPONENTS_GROUPING ALL_COMPONENTS_IN_ONE)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# A stage that a pipeline file names is compiled at run time, and Aravis, UCX and libsodium are
# loaded on first use.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++")
if(TARGET headrace_aravis)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libaravis-0.8-0")
endif()
if(TARGET headrace_ucx)
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS ", libucx0, libsodium23 | libsodium26")
endif()
# So are the libraries of file formats, which dpkg-shlibdeps therefore does not see.
list(TRANSFORM HEADRACE_FORMAT_LIBRARIES PREPEND "*/${CMAKE_LIBRARY_ARCHITECTURE}/"
  OUTPUT_VARIABLE patterns)
execute_process(COMMAND dpkg-query --search ${patterns} OUTPUT_VARIABLE owners ERROR_QUIET)
string(REGEX REPLACE ":[^\n]*\n" ", " owners "${owners}")
string(REGEX REPLACE ", $" "" CPACK_DEBIAN_PACKAGE_DEPENDS "${owners}")
include(CPack)
