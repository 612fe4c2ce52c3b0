// Variants that keep a kernel of their own on the GPU. They need nvcc.
#pragma once

#include "plate.hpp"

namespace headrace::bench {

// One block answers a doorbell, or passes 32 bytes back with 1 added to each word.
Measurement ping_by_doorbell(std::uint32_t count);
Measurement ping_by_channels(std::uint32_t count);

// The plate has 128, 1,024 or 4,096 cells a side.
Measurement jacobi_by_iterate(Plate& plate, std::uint32_t count);

}  // namespace headrace::bench
