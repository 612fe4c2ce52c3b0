# A ring's memory, and the host's ends of it.
target_sources(headrace PRIVATE queue_reader.cpp record_writer.cpp ring_layout.cpp slot_reader.cpp)
