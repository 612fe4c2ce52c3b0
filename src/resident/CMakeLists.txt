target_sources(headrace PRIVATE kernel_launch.cpp resident.cpp)
