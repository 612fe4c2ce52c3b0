# A .cu file that includes the headers is C++20 too. What asks for that depends on the user's CMake,
# which before 3.25.2 does not know that nvcc has it.
function(headrace_ask_for_cuda_20 target)
  if(CMAKE_VERSION VERSION_LESS 3.25.2)
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
      $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>)
  else()
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_COMPILE_FEATURES cuda_std_20)
  endif()
endfunction()
