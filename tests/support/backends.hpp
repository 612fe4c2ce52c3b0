// Runs one test body on every back end.
#pragma once

#include <gtest/gtest.h>

#include <array>
#include <headrace/headrace.hpp>
#include <string>

namespace headrace::test {

// The longest that a test waits for anything that should happen.
inline constexpr Duration wait_limit = std::chrono::seconds(30);

// Whether the program runs under a sanitizer, and so many times slower.
bool is_sanitized();

struct Target {
  Backend backend;
  Mode mode = Mode::resident;
};

// Why `backend` cannot run here, or nothing if it can.
std::string absence_of(Backend backend);

// Skips where the back end is absent.
class OnEveryBackend : public testing::TestWithParam<Target> {
 protected:
  void SetUp() override;

  static bool on_gpu() { return GetParam().backend == Backend::cuda; }
  // The budget allows teams of several threads on a machine with few cores.
  static RunOptions options() {
    const auto [backend, mode] = GetParam();
    return {.backend = backend,
            .mode = mode,
            .budget = backend == Backend::cpu ? 12U : 0U,
            .stall_timeout = wait_limit};
  }
};

inline constexpr std::array cpp_targets{Target{Backend::cpu}, Target{Backend::cuda}};
inline constexpr std::array opencl_targets{Target{Backend::opencl},
                                           Target{Backend::opencl, Mode::launch}};
inline constexpr std::array all_targets{cpp_targets[0], cpp_targets[1], opencl_targets[0],
                                        opencl_targets[1]};

std::string backend_name(const testing::TestParamInfo<Target>& info);

// The nodes "in", "stage" and "out", in a row.
Pipeline chain(Settings input, const std::string& type, Settings stage = {},
               ConnectionOptions into = {}, ConnectionOptions out_of = {});

}  // namespace headrace::test

#define HEADRACE_ON(targets, Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(::headrace::test::targets), \
                           ::headrace::test::backend_name)
// The back ends that run C++. A suite whose stages all have OpenCL bodies runs on `all_targets`.
#define HEADRACE_ON_EVERY_BACKEND(Suite) HEADRACE_ON(cpp_targets, Suite)
