# A program that links headrace::images reads FITS and TIFF, as far as their libraries were found.
add_library(headrace_images INTERFACE)
add_library(headrace::images ALIAS headrace_images)

add_library(headrace_image_readers OBJECT EXCLUDE_FROM_ALL seekable_file.cpp)
set_target_properties(headrace_image_readers PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD ON)
target_compile_options(headrace_image_readers PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
target_include_directories(headrace_image_readers PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_image_readers PUBLIC headrace)
# The core does not refer to them, and so would pull nothing out of an archive.
target_link_libraries(headrace_images INTERFACE
  $<TARGET_OBJECTS:$<TARGET_NAME:headrace_image_readers>> headrace_image_readers)

set(formats "")
if(HEADRACE_FITS)
  find_path(CFITSIO_INCLUDE_DIR fitsio.h PATH_SUFFIXES cfitsio)
  find_library(CFITSIO_LIBRARY cfitsio)
endif()
if(HEADRACE_FITS AND CFITSIO_INCLUDE_DIR AND CFITSIO_LIBRARY)
  target_sources(headrace_image_readers PRIVATE fits.cpp fits_checks.cpp fits_tiles.cpp)
  target_include_directories(headrace_image_readers SYSTEM PRIVATE ${CFITSIO_INCLUDE_DIR})
  target_link_libraries(headrace_image_readers PRIVATE $<BUILD_INTERFACE:${CFITSIO_LIBRARY}>)
  string(APPEND formats FITS,)
else()
  message(STATUS "Headrace: this build reads no FITS, which needs cfitsio and HEADRACE_FITS")
endif()

if(HEADRACE_TIFF)
  find_package(TIFF 4.5 QUIET)
  find_package(ZLIB QUIET)
endif()
if(HEADRACE_TIFF AND TIFF_FOUND AND ZLIB_FOUND)
  target_sources(headrace_image_readers PRIVATE imagej.cpp tiff.cpp zlib_checksum.cpp)
  target_link_libraries(headrace_image_readers PRIVATE $<BUILD_INTERFACE:TIFF::TIFF>
                                                       $<BUILD_INTERFACE:ZLIB::ZLIB>)
  string(APPEND formats TIFF,)
else()
  message(STATUS "Headrace: this build reads no TIFF, which needs libtiff 4.5, zlib and HEADRACE_TIFF")
endif()
# For the tests, and for the installed package, which looks for these libraries again.
set(HEADRACE_FORMATS "${formats}" CACHE INTERNAL "")
