headrace_add_python_tests(model CC=${CMAKE_C_COMPILER})
