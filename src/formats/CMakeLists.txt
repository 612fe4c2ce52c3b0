target_sources(headrace PRIVATE array_file.cpp crc32c.cpp detect_format.cpp fortran_array.cpp
  json.cpp npy.cpp pgm.cpp record_file.cpp recording.cpp recording_reader.cpp sample_rows.cpp
  stored_type.cpp text_cells.cpp text_export.cpp text_table.cpp)
add_subdirectory(images)
