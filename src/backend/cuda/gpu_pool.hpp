// The `GpuPool` of the CUDA back end.
#pragma once

#include <headrace/gpu_pool.hpp>

#include "backend/cuda/gpu.hpp"

namespace headrace::detail {

std::shared_ptr<GpuPool> make_gpu_pool(Gpu& gpu);

}  // namespace headrace::detail
