#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/gpu_facts.hpp"

namespace headrace::detail {

GpuFacts survey_card(const Gpu& gpu);

}  // namespace headrace::detail
