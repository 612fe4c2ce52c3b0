target_sources(headrace PRIVATE array_conversion.cpp copy_pool.cpp descriptor.cpp input_file.cpp
  memory.cpp output_file.cpp typed_array.cpp)
target_sources(headrace_set_up PRIVATE array_syntax.cpp cores.cpp memory_pool.cpp node_error.cpp
  packed_settings.cpp record_type.cpp setting_syntax.cpp settings.cpp text.cpp value.cpp)
