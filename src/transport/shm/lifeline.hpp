// A shared word in which the kernel marks the death of this thread, as it does for a robust mutex.
// That comes before the process's memory is freed and its sockets close. A mutex itself would keep
// its list's pointers where a peer can write them.
#pragma once

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdint>

namespace headrace::detail {

// The thread may lock no robust mutex while this lasts.
class Lifeline {
 public:
  explicit Lifeline(std::uint32_t& word)
      : head_{{&entry_},
              long(reinterpret_cast<std::uintptr_t>(&word) -
                   reinterpret_cast<std::uintptr_t>(&entry_)),
              nullptr} {
    __atomic_store_n(&word, std::uint32_t(gettid()), __ATOMIC_RELAXED);
    std::size_t bytes = 0;
    syscall(SYS_get_robust_list, 0, &usual_head_, &bytes);
    syscall(SYS_set_robust_list, &head_, sizeof head_);
  }
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  ~Lifeline() { syscall(SYS_set_robust_list, usual_head_, sizeof head_); }

 private:
  robust_list entry_{&head_.list};
  robust_list_head head_;
  robust_list_head* usual_head_ = nullptr;
};

}  // namespace headrace::detail
