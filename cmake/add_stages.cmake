# Compiles stages into a program, and embeds their headers for the GPU's compiler. Each is then a
# type of node, named as its struct is, without any namespace.
#
#   headrace_add_stages(TARGET HEADERS first.hpp [more...] STAGES Name [more...] [SAMPLES type...])
#
# The first header declares the stages, and may include the others by their file names. A generic
# stage is compiled for the C++ types in SAMPLES, or else for all that the built-in stages take.
function(headrace_add_stages target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "HEADERS;STAGES;SAMPLES")
  if(NOT arg_HEADERS OR NOT arg_STAGES OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "Give headrace_add_stages(TARGET HEADERS file... STAGES name...)")
  endif()
  set(paths "")
  set(entries "")
  foreach(header IN LISTS arg_HEADERS)
    get_filename_component(path "${header}" ABSOLUTE)
    get_filename_component(name "${header}" NAME)
    list(APPEND paths "${path}")
    file(READ "${path}" text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND entries "    {\"${name}\", \"${text}\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  list(GET paths 0 first)
  list(LENGTH paths count)

  set(samples "UsualSamples")
  if(arg_SAMPLES)
    list(JOIN arg_SAMPLES ", " samples)
    set(samples "Types<${samples}>")
  endif()
  set(calls "")
  foreach(stage IN LISTS arg_STAGES)
    string(REGEX REPLACE "^[A-Za-z0-9_:]*::" "" name "${stage}")
    string(APPEND calls "    add_stage_type(\"${name}\", "
      "compile_in<::${stage}>(\"${stage}\", headers, ${count}, ${samples}{})) &&\n")
  endforeach()

  get_filename_component(stem "${first}" NAME_WE)
  set(file "${CMAKE_CURRENT_BINARY_DIR}/${target}_${stem}_stages.cpp")
  file(CONFIGURE OUTPUT "${file}" @ONLY CONTENT [[
#include <headrace/detail/engine/cpu_stage_code.hpp>

#include <headrace/detail/stage/prelude.hpp>

#include "@first@"

namespace headrace::detail {
namespace {
const CompiledStage::Header headers[] = {
@entries@};
const bool added =
@calls@    true;
}
}
]])
  target_sources(${target} PRIVATE "${file}")
  # Fused multiply-adds stay off, as they do on the GPU, so that both round alike.
  set_source_files_properties("${file}" TARGET_DIRECTORY ${target} PROPERTIES
    COMPILE_OPTIONS -ffp-contract=off SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
