// In a build without the CUDA back end, a test that compiles a kernel skips from that point on.
#include <gtest/gtest.h>

#include "backend/cuda/compiler.hpp"

namespace headrace::detail {

std::string ptx_of(const Plan& /*plan*/, int /*architecture*/, u32 /*grid*/) {
  [] { GTEST_SKIP() << "this build has no CUDA back end"; }();
  // GoogleTest ends a test at this exception, and adds nothing to its result.
  throw testing::AssertionException({testing::TestPartResult::kSkip, __FILE__, __LINE__, ""});
}

Kernel cached_kernel(const Plan& plan, int architecture, const KernelCache& /*cache*/, u32 grid) {
  return {ptx_of(plan, architecture, grid), ""};
}

}  // namespace headrace::detail
