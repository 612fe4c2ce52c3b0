target_sources(headrace PRIVATE array_file.cpp crc32c.cpp detect_format.cpp fortran_array.cpp
  json.cpp npy.cpp pgm.cpp record_file.cpp recording.cpp recording_reader.cpp serialized_type.cpp
  text_cells.cpp text_table.cpp text_trace.cpp text_trace_rows.cpp)
add_subdirectory(images)
