target_sources(headrace_set_up PRIVATE builder.cpp distribute.cpp expression.cpp fuse_steps.cpp
  gpu_calls.cpp gpu_network.cpp gpu_schedule.cpp gpu_step.cpp gpu_weights.cpp integers.cpp
  network.cpp program.cpp tensor.cpp)
target_sources(headrace PRIVATE cpu_layer.cpp cpu_network.cpp cpu_step.cpp evaluate.cpp
  generated_code.cpp)
# Networks alone fuse multiplications with additions.
set_source_files_properties(cpu_layer.cpp TARGET_DIRECTORY headrace
  PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)

add_subdirectory(onnx)
add_subdirectory(formula)
