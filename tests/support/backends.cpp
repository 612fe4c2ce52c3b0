// Finds out which back ends this machine has, and names each one's tests.
#include "backends.hpp"

#include <dlfcn.h>

#include <utility>

#include "backend/backend_selection.hpp"

namespace headrace::test {

// Asked at run time, since builds with and without one share this object.
bool is_sanitized() { return dlsym(RTLD_DEFAULT, "__sanitizer_print_stack_trace") != nullptr; }

std::string absence_of(Backend backend) {
  if (backend == Backend::cpu) return "";
  if (backend == Backend::opencl && is_sanitized()) return "OpenCL's drivers are not instrumented";
  try {
    detail::open_executors({.backend = backend});
    return "";
  } catch (const detail::BackendAbsent& absent) {
    return absent.reason.what();
  }
}

void OnEveryBackend::SetUp() {
  if (const std::string reason = absence_of(GetParam().backend); !reason.empty())
    GTEST_SKIP() << reason;
}

std::string backend_name(const testing::TestParamInfo<Target>& info) {
  const auto [backend, mode] = info.param;
  if (backend == Backend::opencl) return mode == Mode::launch ? "opencl_launch" : "opencl";
  return backend == Backend::cpu ? "cpu" : "cuda";
}

Pipeline chain(Settings input, const std::string& type, Settings stage, ConnectionOptions into,
               ConnectionOptions out_of) {
  Pipeline pipeline;
  const Node source = pipeline.add("in", "input", std::move(input));
  const Node middle = pipeline.add("stage", type, std::move(stage));
  const Node sink = pipeline.add("out", "output");
  pipeline.connect(source.out, middle.in, into);
  pipeline.connect(middle.out, sink.in, out_of);
  return pipeline;
}

}  // namespace headrace::test
