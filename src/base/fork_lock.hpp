// A process-wide mutex that is safe across `fork`.
#pragma once

#include <pthread.h>

#include <mutex>

namespace headrace::detail {

// Guards tables that the whole process shares, and the loading of libraries. `fork` waits for it,
// so a child finds it unlocked and the tables consistent. It is not recursive, and is never held
// while a compiler runs.
class ForkLock {
 public:
  ForkLock() { lock(); }
  ForkLock(const ForkLock&) = delete;
  ForkLock& operator=(const ForkLock&) = delete;
  ~ForkLock() { unlock(); }

 private:
  static void lock() { mutex.lock(); }
  static void unlock() { mutex.unlock(); }

  static inline std::mutex mutex;
  static inline const int registered = pthread_atfork(lock, unlock, unlock);
};

}  // namespace headrace::detail
