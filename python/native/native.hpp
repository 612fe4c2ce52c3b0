// What the parts of the module share. No call in it waits longer than it is told to, so that Python
// can answer a signal between two; the few that must are made on a thread of their own. Nor does
// any hold the GIL while it copies or frees a large array.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <unistd.h>

#include <algorithm>
#include <headrace/error.hpp>
#include <headrace/pipeline_file.hpp>
#include <headrace/run.hpp>
#include <headrace/status.hpp>
#include <headrace/value.hpp>
#include <memory>
#include <optional>

namespace headrace::python {

namespace nb = nanobind;

// Lets Python's other threads run while it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()) {}
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  // An interpreter that is exiting unwinds a daemon thread that asks for the GIL. Through a
  // destructor that would abort the process, so the thread stays here.
  ~WithoutGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      for (;;) pause();
    }
  }

 private:
  PyThreadState* state_;
};

// For any thread. An interpreter that is exiting runs nothing more, and unwinds a thread that asks
// for the GIL. `work` throws nothing.
template <class Work>
void with_gil(Work work) {
  if (Py_IsInitialized() == 0) return;
  try {
    const PyGILState_STATE state = PyGILState_Ensure();
    work();
    PyGILState_Release(state);
  } catch (...) {
    for (;;) pause();
  }
}

// Copying fewer bytes takes less time than getting the GIL back from a busy thread.
inline constexpr std::size_t large_bytes = std::size_t{1} << 19;

// Empty unless work on that many bytes is worth letting go of the GIL for.
inline std::optional<WithoutGil> without_gil_for(std::size_t bytes) {
  if (bytes < large_bytes) return std::nullopt;
  return std::optional<WithoutGil>(std::in_place);
}

// A T that may be the last owner of much memory, and so is destroyed without the GIL.
template <class T>
class FreedWithoutGil {
 public:
  explicit FreedWithoutGil(T value = T()) : value_(std::make_shared<T>(std::move(value))) {}
  FreedWithoutGil(FreedWithoutGil&&) noexcept = default;
  FreedWithoutGil& operator=(FreedWithoutGil&&) = delete;
  ~FreedWithoutGil() {
    if (!value_) return;
    const WithoutGil released;
    value_.reset();
  }

  T& operator*() const { return *value_; }
  T* operator->() const { return value_.get(); }
  // For a thread that Python does not know.
  std::shared_ptr<T> shared() const { return value_; }

 private:
  std::shared_ptr<T> value_;
};

using HeldPipeline = FreedWithoutGil<PipelineFile>;
using HeldRun = FreedWithoutGil<Run>;

inline Duration from_seconds(double seconds) {
  return seconds >= 9e9 ? forever : Duration(std::int64_t(std::max(seconds, 0.0) * 1e9));
}

// From a dict of what `_settings.plain` gives. The result borrows its arrays.
Settings settings_of(nb::handle settings);

// As `StreamType` in _native.pyi.
nb::tuple tuple_of(const StreamType& type);
LaunchFunction launch_function(nb::object call);

void bind_pipeline(nb::module_& module);
void bind_run(nb::module_& module);
void bind_ends(nb::module_& module);
void bind_batch(nb::module_& module);
void bind_gpu_arrays(nb::module_& module);
void bind_searches(nb::module_& module);
void bind_recording(nb::module_& module);

}  // namespace headrace::python
