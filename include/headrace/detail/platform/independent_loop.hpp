// `HEADRACE_INDEPENDENT`, which promises that no turn of a loop uses what another writes.
#pragma once

// g++ otherwise checks each pair of the loop's arrays for overlap, and gives up past a few.
#if defined(__CUDACC__) || defined(__clang__)
#define HEADRACE_INDEPENDENT
#else
#define HEADRACE_INDEPENDENT _Pragma("GCC ivdep")
#endif
