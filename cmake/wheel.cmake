# What pip's build holds besides the module: the command, if the libraries that it is written with
# are found, the headers of a stage, and a list of the parts that are missing.

# Turns HEADRACE_TOOLS off where the tools could not be built.
function(headrace_check_command_packages)
  find_package(CLI11 QUIET)
  find_package(fmt QUIET)
  find_package(nlohmann_json 3 QUIET)
  find_package(tomlplusplus 3 QUIET)
  find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
  if(NOT (HEADRACE_TOOLS AND CLI11_FOUND AND fmt_FOUND AND nlohmann_json_FOUND AND
          tomlplusplus_FOUND AND PROTOZERO_INCLUDE_DIR))
    set(HEADRACE_TOOLS OFF PARENT_SCOPE)
    headrace_note_missing("the command" HEADRACE_TOOLS
      libcli11-dev libfmt-dev nlohmann-json3-dev libtomlplusplus-dev libprotozero-dev)
  endif()
endfunction()

# python/make_wheel.py puts the libraries of file formats where these run paths lead.
function(headrace_add_wheel)
  add_custom_target(headrace_wheel)
  add_dependencies(headrace_wheel headrace_python)
  set_target_properties(headrace_python PROPERTIES INSTALL_RPATH $ORIGIN/formats)
  install(TARGETS headrace_python LIBRARY DESTINATION headrace COMPONENT python)
  if(TARGET headrace_cli)
    add_dependencies(headrace_wheel headrace_cli)
    set_target_properties(headrace_cli PROPERTIES INSTALL_RPATH $ORIGIN/../formats)
    install(TARGETS headrace_cli RUNTIME DESTINATION headrace/bin COMPONENT python)
  endif()
  install(FILES python/_headrace_command.py DESTINATION . COMPONENT python)
  install(DIRECTORY include/headrace DESTINATION headrace/include COMPONENT python)

  get_property(missing GLOBAL PROPERTY HEADRACE_MISSING)
  file(WRITE ${PROJECT_BINARY_DIR}/missing.txt "${missing}")
  install(FILES ${PROJECT_BINARY_DIR}/missing.txt DESTINATION headrace COMPONENT python)
endfunction()
