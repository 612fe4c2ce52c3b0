target_sources(headrace PRIVATE cpu/executor.cpp cpu/user_kernel.cpp cpu/stage_compiler.cpp cpu/without_cuda.cpp
  opencl/device.cpp opencl/executor.cpp opencl/feeder.cpp opencl/field_names.cpp opencl/launch_transport.cpp
  opencl/library.cpp opencl/lookahead.cpp opencl/program_text.cpp opencl/resident_transport.cpp)
target_sources(headrace_set_up PRIVATE backend_selection.cpp batch_estimate.cpp compiler_text.cpp cpp_outline.cpp executor.cpp
  gpu_arrays.cpp gpu_capacity.cpp kernel_cache.cpp plan_layout.cpp run_memory.cpp source_files.cpp users_header.cpp)

if(HEADRACE_HAS_CUDA)
  add_library(headrace_cuda OBJECT cuda/cluster_launches.cpp cuda/compiler.cpp cuda/cuda_headers.cpp
    cuda/driver.cpp cuda/executor.cpp cuda/gpu.cpp cuda/gpu_facts.cpp cuda/gpu_memory.cpp
    cuda/gpu_pool.cpp cuda/launcher.cpp
    cuda/launch_chain.cpp cuda/memory_registration.cpp cuda/nvrtc.cpp cuda/plan_kernel.cpp
    cuda/stage_includes.cpp cuda/timeline.cpp cuda/user_kernel.cpp)
  headrace_set_core_flags(headrace_cuda)
  target_include_directories(headrace_cuda SYSTEM PRIVATE ${HEADRACE_CUDA_HEADERS})
  target_compile_definitions(headrace_cuda PRIVATE HEADRACE_NVRTC_DIR="${HEADRACE_NVRTC_DIR}")
  target_compile_definitions(headrace_set_up PRIVATE HEADRACE_CUDA)
  target_sources(headrace PRIVATE $<TARGET_OBJECTS:headrace_cuda>)
endif()
