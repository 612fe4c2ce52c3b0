// The types that every OpenCL stage needs, included before the stage's own. OpenCL C 1.2 is enough
// for all but resident.cl.

// A device then rounds as the other back ends do.
#pragma OPENCL FP_CONTRACT OFF

typedef uint u32;
typedef ulong u64;

#include <headrace/detail/opencl/batch.cl>

typedef struct {
  uint set;
  uint before;
  uint after;
} Gate;

#ifdef HEADRACE_FLOAT64
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

typedef struct {
  double min;
  double max;
} Limits;

typedef struct {
  double level;
  uint first;
} Baseline;

bool admits(Limits limits, double value) {
  return (limits.min == -INFINITY || limits.min <= value) &&
         (limits.max == INFINITY || value <= limits.max);
}
#endif
