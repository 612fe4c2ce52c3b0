target_sources(headrace_set_up PRIVATE nodes.cpp)
