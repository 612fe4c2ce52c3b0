# The host's side of a user's own kernel.
target_sources(headrace PRIVATE kernel_launch.cpp resident.cpp)
