// This folder's tests as one translation unit, since nvcc takes long over GoogleTest's headers.
#include "channels_test.cuh"
#include "iterate_test.cuh"
#include "stop_test.cuh"
#ifdef __CUDACC__
#include "kernels_test.cuh"
#endif
