// The defaults for an executor that can only be planned for.
#include "backend/executor.hpp"

#include "backend/cuda/executor.hpp"

namespace headrace::detail {

// NOLINTBEGIN(performance-unnecessary-value-param): those that override these keep the values.
std::unique_ptr<Execution> Executor::prepare(std::shared_ptr<PlanLayout> /*layout*/, u32 /*grid*/,
                                             BranchFailureHandler /*fail*/,
                                             CorePool& /*cores*/) const {
  throw CudaAbsent("there is no GPU");
}

std::unique_ptr<Execution> Executor::launch(UserKernelSetup /*setup*/,
                                            FailureHandler /*fail*/) const {
  throw CudaAbsent("there is no GPU");
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace headrace::detail
