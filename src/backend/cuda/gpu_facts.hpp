// Describes a GPU for the doctor.
#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/gpu_facts.hpp"

namespace headrace::detail {

GpuFacts query_gpu_facts(const Gpu& gpu);

}  // namespace headrace::detail
