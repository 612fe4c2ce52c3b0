target_sources(headrace PRIVATE array_file.cpp checksums.cpp event_text.cpp file_choice.cpp
  file_description.cpp file_formats.cpp file_layout.cpp fortran_array.cpp
  json.cpp npy.cpp number_printing.cpp pgm.cpp fixed_record_reader.cpp recording.cpp
  recording_reader.cpp serialized_type.cpp text_cells.cpp text_table.cpp instrument_text.cpp
  instrument_text_columns.cpp instrument_text_rows.cpp time_column.cpp transpose.cpp)
target_sources(headrace PRIVATE hdf5_appender.cpp stored_samples.cpp)
add_subdirectory(libraries)
add_subdirectory(instruments)
