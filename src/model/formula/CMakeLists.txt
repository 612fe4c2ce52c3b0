target_sources(headrace_set_up PRIVATE arithmetic.cpp formula.cpp formula_code.cpp formula_node.cpp
  functions.cpp gpu_formula.cpp scalar.cpp syntax.cpp)
target_sources(headrace PRIVATE cpu_formula.cpp)
set_source_files_properties(cpu_formula.cpp TARGET_DIRECTORY headrace
  PROPERTIES COMPILE_OPTIONS -fno-trapping-math)
