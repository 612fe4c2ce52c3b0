// The benchmark's CUDA sources as one translation unit, since nvcc takes longer over the headers
// than over any of them.
// NOLINTBEGIN(bugprone-suspicious-include)
#include "baselines/atoms.cu"
#include "baselines/card.cu"
#include "baselines/daq.cu"
#include "baselines/floors.cu"
#include "baselines/frame.cu"
#include "baselines/jacobi.cu"
#include "baselines/loops.cu"
#include "baselines/networks.cu"
#include "baselines/ping.cu"
#include "baselines/spectra.cu"
#include "own_kernels.cu"
// NOLINTEND(bugprone-suspicious-include)
