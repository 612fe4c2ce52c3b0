// Includes both the shm source and the shm sink.
#pragma once

#include "nodes/shm_sink.hpp"
#include "nodes/shm_source.hpp"
