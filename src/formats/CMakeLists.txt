target_sources(headrace PRIVATE array_file.cpp crc32c.cpp detect_format.cpp fortran_array.cpp
  json.cpp npy.cpp number_printing.cpp pgm.cpp fixed_record_reader.cpp recording.cpp
  recording_reader.cpp serialized_type.cpp text_cells.cpp text_table.cpp instrument_text.cpp
  instrument_text_rows.cpp)
add_subdirectory(images)
