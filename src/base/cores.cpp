// Reads and sets a thread's CPU affinity.
#include "base/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <future>
#include <headrace/error.hpp>
#include <string>
#include <thread>

namespace headrace::detail {

u32 usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) != 0) return std::thread::hardware_concurrency();
  return CPU_COUNT(&cores);
}

bool pin(u32 core) {
  cpu_set_t cores;
  CPU_ZERO(&cores);
  CPU_SET(core, &cores);  // ignores a core past the set's end
  return sched_setaffinity(0, sizeof cores, &cores) == 0;
}

void pin_or_refuse(u32 core) {
  if (pin(core)) return;
  throw InputError("core " + std::to_string(core) +
                   " is not one that this process may use; lscpu lists them, from 0");
}

// The cores are tried on a temporary thread, so that the caller's affinity does not change.
CorePool::CorePool(std::vector<u32> list) : list_(std::move(list)) {
  if (list_.empty()) return;
  std::async(std::launch::async, [&] { std::ranges::for_each(list_, pin_or_refuse); }).get();
}

}  // namespace headrace::detail
