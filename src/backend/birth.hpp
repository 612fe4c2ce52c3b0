#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>

namespace headrace::detail {

// Remembers which process made it. A child of `fork` has none of its parent's threads, may find any
// lock held, and lacks or shares its pinned memory. So it must neither use nor free what it
// inherits.
class Birth {
 public:
  Birth() {
    [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  }

  // The count changes only while the process has one thread.
  bool is_inherited() const { return forks_before_ != forks.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<unsigned> forks = 0;

  unsigned forks_before_ = forks;
};

inline constexpr const char* lost_in_fork = "its driver was started before this process was forked";

// For a destructor. T has a `birth`.
template <class T>
void leak_if_inherited(std::unique_ptr<T>& owner) {
  if (owner && owner->birth.is_inherited()) [[maybe_unused]]
    const T* leaked = owner.release();
}

}  // namespace headrace::detail
