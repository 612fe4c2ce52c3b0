// Counts the compilers that are at work for this process, so that a program can say why it waits.
#pragma once

#include <atomic>

namespace headrace::detail {

// One of them, for as long as this exists.
class Compilation {
 public:
  Compilation() { ++under_way; }
  Compilation(const Compilation&) = delete;
  Compilation& operator=(const Compilation&) = delete;
  ~Compilation() { --under_way; }

  static inline std::atomic<int> under_way = 0;
};

}  // namespace headrace::detail
