// Detects objects that a child process has inherited through `fork`.
#pragma once

#include <pthread.h>

#include <atomic>
#include <memory>
#include <utility>

namespace headrace::detail {

// Remembers which process made it. A child of `fork` has none of its parent's threads, may find any
// lock held, and lacks or shares its pinned memory. So it must neither use nor free what it
// inherits.
class OwnerProcess {
 public:
  OwnerProcess() {
    [[maybe_unused]] static const int once = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  }

  // A relaxed load is enough, since `forks` changes only in a new child, which has one thread.
  bool is_inherited() const { return forks_before_ != forks.load(std::memory_order_relaxed); }

 private:
  static inline std::atomic<unsigned> forks = 0;

  unsigned forks_before_ = forks;
};

// Why a GPU back end is unavailable in a child of `fork`.
inline constexpr const char* forked_driver_message =
    "its driver was started before this process was forked";

// Like `make_shared`, but a child of `fork` never destroys its copy of the object.
template <class T, class... Arguments>
std::shared_ptr<T> make_for_this_process(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...), [owner_process = OwnerProcess()](T* made) {
            if (!owner_process.is_inherited()) delete made;
          }};
}

}  // namespace headrace::detail
