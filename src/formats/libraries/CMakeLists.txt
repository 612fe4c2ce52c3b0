# A program that links headrace::images reads each format here whose library was found. It needs no
# such library to link or to start, since each is loaded on first use.
add_library(headrace_images INTERFACE)
add_library(headrace::images ALIAS headrace_images)

add_library(headrace_library_readers OBJECT EXCLUDE_FROM_ALL seekable_file.cpp shared_library.cpp)
set_target_properties(headrace_library_readers PROPERTIES POSITION_INDEPENDENT_CODE ON
  UNITY_BUILD ON CXX_VISIBILITY_PRESET hidden)
target_compile_options(headrace_library_readers PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
target_include_directories(headrace_library_readers PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(headrace_library_readers PUBLIC headrace ${CMAKE_DL_LIBS})
# The core does not refer to them, and so would pull nothing out of an archive.
target_link_libraries(headrace_images INTERFACE
  $<TARGET_OBJECTS:$<TARGET_NAME:headrace_library_readers>> headrace_library_readers)

# For the tests, the .deb and the wheel.
set(HEADRACE_FORMATS "" CACHE INTERNAL "")
set(HEADRACE_FORMAT_LIBRARIES "" CACHE INTERNAL "")

# Sets NAME to whether HEADER is found, with a text that matches HAS, and one of the shared
# LIBRARIES if there are any. The macro HEADRACE_NAME is then what to give to dlopen.
function(headrace_find_format_library name header)
  cmake_parse_arguments(PARSE_ARGV 2 its "" HAS LIBRARIES)
  set(${name} FALSE PARENT_SCOPE)
  find_path(${name}_INCLUDE_DIR ${header} PATH_SUFFIXES cfitsio hdf5/serial)
  if(NOT ${name}_INCLUDE_DIR)
    return()
  endif()
  if(its_HAS)
    file(STRINGS ${${name}_INCLUDE_DIR}/${header} lines REGEX ${its_HAS})
    if(NOT lines)
      return()
    endif()
  endif()
  if(its_LIBRARIES)
    find_library(${name}_LIBRARY NAMES ${its_LIBRARIES})
    execute_process(COMMAND ${CMAKE_OBJDUMP} -p ${${name}_LIBRARY} OUTPUT_VARIABLE text ERROR_QUIET)
    if(NOT text MATCHES "SONAME +([^\n]+)")
      return()
    endif()
    set(file ${CMAKE_MATCH_1})
    set(HEADRACE_FORMAT_LIBRARIES ${HEADRACE_FORMAT_LIBRARIES} ${file} CACHE INTERNAL "")
    cmake_path(GET ${name}_LIBRARY PARENT_PATH folder)
    if(NOT folder IN_LIST CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES)
      string(PREPEND file ${folder}/)
    endif()
    target_compile_definitions(headrace_library_readers PRIVATE HEADRACE_${name}="${file}")
  endif()
  target_include_directories(headrace_library_readers SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  set(${name} TRUE PARENT_SCOPE)
endfunction()

headrace_find_format_library(LIBCFITSIO fitsio.h LIBRARIES cfitsio)
headrace_find_format_library(LIBTIFF tiffio.h HAS TIFFFdOpenExt LIBRARIES tiff)
headrace_find_format_library(LIBZ zlib.h LIBRARIES z)
headrace_find_format_library(LIBPNG png.h LIBRARIES png)
headrace_find_format_library(LIBHDF5 H5Dpublic.h HAS H5Dget_chunk_info LIBRARIES hdf5_serial hdf5)
headrace_find_format_library(LIBMATIO matio.h LIBRARIES matio)
headrace_find_format_library(LIBZIP zip.h LIBRARIES zip)
headrace_find_format_library(LIBSNDFILE sndfile.h LIBRARIES sndfile)
headrace_find_format_library(NLOHMANN nlohmann/json.hpp)

# Builds the sources that follow if HEADRACE_FORMAT is on and the CONDITION holds. NEEDS names
# Debian's packages.
function(headrace_add_format format condition needs)
  if(HEADRACE_${format} AND ${condition})
    target_sources(headrace_library_readers PRIVATE ${ARGN})
    set(HEADRACE_FORMATS "${HEADRACE_FORMATS}${format}," CACHE INTERNAL "")
  else()
    headrace_note_missing(${format} HEADRACE_${format} ${needs})
  endif()
endfunction()

if(LIBZ)
  target_sources(headrace_library_readers PRIVATE zlib_checksum.cpp)
endif()
headrace_add_format(FITS LIBCFITSIO libcfitsio-dev fits.cpp fits_checks.cpp fits_tiles.cpp)
headrace_add_format(TIFF "LIBTIFF;AND;LIBZ" "libtiff-dev;zlib1g-dev"
  imagej.cpp tiff.cpp tiff_file.cpp tiff_stack.cpp)
headrace_add_format(PNG LIBPNG libpng-dev png.cpp)
headrace_add_format(HDF5 LIBHDF5 libhdf5-dev hdf5.cpp hdf5_dataset.cpp hdf5_file.cpp)
headrace_add_format(MATLAB "LIBMATIO;AND;LIBZ" "libmatio-dev;zlib1g-dev"
  matlab.cpp matlab_element.cpp)
headrace_add_format(NPZ LIBZIP libzip-dev npz.cpp)
headrace_add_format(WAV LIBSNDFILE libsndfile1-dev wav.cpp)
headrace_add_format(SIGMF NLOHMANN nlohmann-json3-dev sigmf.cpp tar.cpp)
