# Checks the protocols' Promela models with Spin.
headrace_add_python_tests(promela CC=${CMAKE_C_COMPILER})
