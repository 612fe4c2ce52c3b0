target_sources(headrace PRIVATE camera_source.cpp csv_sink.cpp file_conflicts.cpp file_locks.cpp
  file_playback.cpp file_source.cpp file_syncer.cpp file_writer.cpp jsonl_sink.cpp npy_sink.cpp
  hdf5_sink.cpp park.cpp recording_sink.cpp resume_point.cpp shm_sink.cpp shm_source.cpp sink_file.cpp)
target_sources(headrace PRIVATE udp_source.cpp)
add_subdirectory(aravis)
