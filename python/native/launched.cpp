// Calls a launched node's Python function, from whichever of the run's threads.
#include "native.hpp"

namespace headrace::python {

// `call` takes the stream or 0, the GPU, the two addresses and the two types. It returns an error's
// text, or None.
LaunchFunction launch_function(nb::object call) {
  const std::shared_ptr<nb::object> held(new nb::object(std::move(call)), [](nb::object* object) {
    with_gil([&] { delete object; });
  });
  return [held](const Launch& launch) {
    std::optional<std::string> error = "the interpreter has ended";
    with_gil([&] {
      try {
        const nb::object text =
            (*held)(std::uintptr_t(launch.stream), launch.device,
                    std::uintptr_t(launch.record.data()), std::uintptr_t(launch.result.data()),
                    tuple_of(launch.record_type), tuple_of(launch.result_type));
        error = nb::cast<std::optional<std::string>>(text);
      } catch (const std::exception& failure) {
        error = failure.what();
      }
    });
    if (error) throw Error(*error);
  };
}

}  // namespace headrace::python
