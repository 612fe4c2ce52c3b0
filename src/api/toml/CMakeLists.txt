find_package(tomlplusplus 3 REQUIRED)

add_library(headrace_toml STATIC load.cpp)
add_library(headrace::toml ALIAS headrace_toml)
set_target_properties(headrace_toml PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(headrace_toml PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
# Its headers alone, so that a program needs no shared library of it.
target_include_directories(headrace_toml SYSTEM PRIVATE
  $<TARGET_PROPERTY:tomlplusplus::tomlplusplus,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(headrace_toml PRIVATE TOML_ENABLE_FORMATTERS=0 TOML_MAX_NESTED_VALUES=32)
target_link_libraries(headrace_toml PUBLIC headrace)
