# Defines headrace_add_stages.

# The names that TEXT declares on lines which start in the first column.
function(_headrace_declared_names result text)
  string(REGEX REPLACE "[];[]" " = " text "\n${text}")
  string(REGEX REPLACE "\n(template *<[^\n>]*> *|typedef )" "\n" text "${text}")
  string(REGEX REPLACE "alignas\\([^\n]*\\) | final" " " text "${text}")
  string(REGEX MATCHALL "\n[A-Za-z_][^\n(={]*[ *&][A-Za-z_][A-Za-z0-9_]* *([(={]|: )" names "${text}")
  list(TRANSFORM names REPLACE " *: .*|[(={]$" "")
  list(TRANSFORM names STRIP)
  list(TRANSFORM names REPLACE "^.*[ *&]" "")
  list(REMOVE_ITEM names operator headrace)
  set(${result} "${names}" PARENT_SCOPE)
endfunction()

# Whether TEXT declares a name that Headrace also has, and can be put in a namespace in which its
# own then wins. The run-time compilers do the same: see src/backend/users_header.hpp.
function(_headrace_needs_namespace result text)
  set(${result} OFF PARENT_SCOPE)
  if(text MATCHES "\nnamespace [A-Za-z0-9_:]+[ \n]*{|(struct|class) (std|headrace)::")
    return()
  endif()
  get_target_property(folders headrace::headrace INTERFACE_INCLUDE_DIRECTORIES)
  list(TRANSFORM folders REPLACE "^\\$<BUILD_INTERFACE:(.*)>$" "\\1")
  list(TRANSFORM folders APPEND /headrace/detail/*.hpp)
  file(GLOB_RECURSE headers ${folders})
  _headrace_declared_names(own "${text}")
  foreach(header IN LISTS headers)
    file(READ "${header}" text)
    if(NOT text MATCHES "\nnamespace headrace {")
      continue()
    endif()
    _headrace_declared_names(names "${text}")
    foreach(name IN LISTS own)
      if(name IN_LIST names)
        set(${result} ON PARENT_SCOPE)
        return()
      endif()
    endforeach()
  endforeach()
endfunction()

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
  set(source "")
  foreach(header IN LISTS arg_HEADERS)
    get_filename_component(path "${header}" ABSOLUTE)
    get_filename_component(name "${header}" NAME)
    list(APPEND paths "${path}")
    file(READ "${path}" text)
    string(APPEND source "\n${text}")
    file(READ "${path}" text HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
    string(APPEND entries "    {\"${name}\", \"${text}\"},\n")
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${paths})
  list(GET paths 0 first)
  list(LENGTH paths count)

  string(REGEX REPLACE "//[^\n]*" "" source "${source}")
  if(source MATCHES "cuda_only" AND NOT source MATCHES "__CUDACC|__CUDA_ARCH__" AND
     source MATCHES "__device__|__global__|__shared__|__sync|__shfl|threadIdx|<cub/|<cuda")
    message(FATAL_ERROR "${first} is compiled in, so the C++ compiler reads all of it; put "
      "#ifdef __CUDACC__ and #endif around its CUDA code, and around the statements of its run")
  endif()

  set(scope "")
  set(inclusion "#include \"${first}\"")
  _headrace_needs_namespace(needs_namespace "${source}")
  if(needs_namespace)
    # The libraries come first, so that their guards keep them out of the namespace.
    string(REGEX MATCHALL "# *include *<[^>\n]*>" libraries "${source}")
    list(FILTER libraries EXCLUDE REGEX "<(cuda|cub/|thrust/|cooperative_groups|mma\\.h)")
    list(TRANSFORM libraries REPLACE "[^<]*(<.*>)" "#if __has_include(\\1)\n#include \\1\n#endif\n")
    list(JOIN libraries "" libraries)
    string(MAKE_C_IDENTIFIER "headrace_user_${arg_STAGES}" name)
    string(TOLOWER "${name}" name)
    set(scope "::${name}")
    set(inclusion "${libraries}namespace ${name} {\nHEADRACE_USE_GLOBAL_FUNCTIONS\n${inclusion}\n}")
  endif()

  set(samples "UsualSamples")
  if(arg_SAMPLES)
    list(JOIN arg_SAMPLES ", " samples)
    set(samples "Types<${samples}>")
  endif()
  set(calls "")
  foreach(stage IN LISTS arg_STAGES)
    string(REGEX REPLACE "^[A-Za-z0-9_:]*::" "" name "${stage}")
    string(APPEND calls "    add_stage_type(\"${name}\", "
      "compile_in<${scope}::${stage}>(\"${stage}\", headers, ${count}, ${samples}{})) &&\n")
  endforeach()

  get_filename_component(stem "${first}" NAME_WE)
  set(file "${CMAKE_CURRENT_BINARY_DIR}/${target}_${stem}_stages.cpp")
  file(CONFIGURE OUTPUT "${file}" @ONLY CONTENT [[
#include <headrace/detail/engine/cpu_stage_code.hpp>

#include <headrace/detail/stage/prelude.hpp>

@inclusion@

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
  # Fused multiply-adds stay off, as they do on the GPU, so that both round alike. Floating-point
  # exceptions and errno would keep a loop with a condition or a root from being vectorised.
  set_source_files_properties("${file}" TARGET_DIRECTORY ${target} PROPERTIES
    COMPILE_OPTIONS "-ffp-contract=off;-fno-trapping-math;-fno-math-errno"
    SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()
