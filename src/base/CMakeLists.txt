target_sources(headrace PRIVATE descriptor.cpp input_file.cpp memory.cpp output_file.cpp)
target_sources(headrace_set_up PRIVATE cores.cpp node_error.cpp packed_settings.cpp record_type.cpp
  setting_syntax.cpp settings.cpp text.cpp value.cpp)
