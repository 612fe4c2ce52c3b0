// Runs the sides of a measurement in processes of their own, on this machine.
#pragma once

#include <sys/mman.h>

#include <functional>
#include <memory>

#include "measure.hpp"

namespace headrace::bench {

// Memory that the processes forked later share.
template <class T>
std::shared_ptr<T> make_fork_shared() {
  void* memory =
      mmap(nullptr, sizeof(T), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(memory != MAP_FAILED, "there is no memory");
  return {new (memory) T{}, [](T* object) { munmap(object, sizeof(T)); }};
}

// Calls `side(0)` to `side(count - 1)`, with UCX_TLS set to `transports`. Returns the first's.
Measurement in_processes(unsigned count, const char* transports,
                         const std::function<Measurement(unsigned)>& side);

}  // namespace headrace::bench
