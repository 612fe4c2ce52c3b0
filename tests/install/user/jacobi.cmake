# The CMakeLists.txt of a user's project with a kernel of its own, which is examples/14_jacobi.cu.
cmake_minimum_required(VERSION 3.22)
project(jacobi LANGUAGES CXX CUDA)
find_package(headrace 0.2 REQUIRED)
add_executable(jacobi jacobi.cu)
set_target_properties(jacobi PROPERTIES CUDA_ARCHITECTURES 75)
target_link_libraries(jacobi PRIVATE headrace::headrace)
