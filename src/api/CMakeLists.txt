target_sources(headrace_set_up PRIVATE assemble.cpp byte_ring.cpp catalog.cpp feed.cpp
  file_info.cpp file_lines.cpp find_windows.cpp kept_nodes.cpp launched_node.cpp
  model.cpp node_type_text.cpp notifier.cpp outputs.cpp peak_finder.cpp
  pipeline.cpp pipeline_file.cpp recording.cpp run.cpp)

set(stages stages/peaks.cpp stages/built_in.cpp stages/convert.cpp stages/filters.cpp
  stages/frames.cpp stages/anti_windup.cpp stages/servo.cpp stages/signal_peaks.cpp stages/spots.cpp)
target_sources(headrace PRIVATE ${stages})
if(NOT HEADRACE_SANITIZE AND NOT HEADRACE_LINT)
  # These take long to optimise, so they are compiled side by side.
  set_source_files_properties(${stages} TARGET_DIRECTORY headrace
    PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()

add_subdirectory(stages/spectra)

if(HEADRACE_TOOLS OR HEADRACE_TOML)
  add_subdirectory(toml)
endif()
