find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(headrace_cli main.cpp bench.cpp commands.cpp compile_progress.cpp dashboard.cpp
  doctor.cpp feed.cpp flags.cpp infer.cpp info.cpp peaks_and_centroid.cpp remote.cpp run.cpp
  single_stage.cpp stages.cpp run_with_progress.cpp find_windows.cpp)
set_target_properties(headrace_cli PROPERTIES OUTPUT_NAME headrace UNITY_BUILD ON)
target_compile_definitions(headrace_cli PRIVATE HEADRACE_VERSION="${PROJECT_VERSION}")
target_include_directories(headrace_cli PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_compile_options(headrace_cli PRIVATE ${HEADRACE_OPTIMISE_LIGHTLY})
target_link_libraries(headrace_cli PRIVATE
  headrace::camera headrace::images headrace::toml headrace_bench fmt::fmt-header-only CLI11::CLI11
  nlohmann_json::nlohmann_json)
