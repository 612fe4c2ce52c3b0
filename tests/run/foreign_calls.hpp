// Calls the driver as another library would. These tests are built without CUDA's headers.
#pragma once

#include <dlfcn.h>
#include <gtest/gtest.h>

namespace headrace::test {

// Returns the `CUresult`.
template <class... Arguments>
int try_cuda(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  return reinterpret_cast<int (*)(Arguments...)>(dlsym(driver, name))(arguments...);
}

template <class... Arguments>
void cuda(const char* name, Arguments... arguments) {
  EXPECT_EQ(try_cuda(name, arguments...), 0) << name;
}

inline void enter_primary_context() {
  void* context = nullptr;
  cuda("cuDevicePrimaryCtxRetain", &context, 0);
  cuda("cuCtxSetCurrent", context);
}

}  // namespace headrace::test
