// Writes records past the cache, with several threads for a large one.
#include "dma.hpp"

#include <atomic>
#include <headrace/detail/platform/backoff.hpp>
#include <thread>
#include <vector>

namespace headrace::bench {
namespace {

// Threads that each copy a part, beside the caller. They sleep once they have been idle a while.
class Copiers {
 public:
  Copiers() : parts_(std::thread::hardware_concurrency() >= 12 ? 6 : 1) {
    for (u32 part = 1; part < parts_; ++part) {
      threads_.emplace_back([this, part](const std::stop_token& stop) { serve(part, stop); });
    }
  }

  void copy(u8* to, const u8* from, u64 bytes) {
    job_ = {to, from, bytes};
    busy_ = parts_ - 1;
    ++jobs_;
    copy_part(0);
    while (busy_ != 0) {
    }
  }

 private:
  void serve(u32 part, const std::stop_token& stop) {
    for (u64 done = 0;; ++done, --busy_) {
      for (detail::Backoff backoff(20'000); jobs_ == done; backoff.pause()) {
        if (stop.stop_requested()) return;
      }
      copy_part(part);
    }
  }

  void copy_part(u32 part) const {
    const u64 each = round_up<u64>(divide_up<u64>(job_.bytes, parts_), 64);
    const u64 first = lesser(part * each, job_.bytes);
    copy_as_dma(job_.to + first, job_.from + first, lesser(each, job_.bytes - first));
    finish_dma();
  }

  u32 parts_;
  struct {
    u8* to;
    const u8* from;
    u64 bytes;
  } job_{};
  std::atomic<u64> jobs_ = 0;
  std::atomic<u32> busy_ = 0;
  std::vector<std::jthread> threads_;
};

}  // namespace

void write_as_dma(void* to, const void* from, std::uint64_t bytes) {
  if (bytes < 128 * 1024) {
    copy_as_dma(static_cast<u8*>(to), static_cast<const u8*>(from), bytes);
    return finish_dma();
  }
  static Copiers copiers;
  copiers.copy(static_cast<u8*>(to), static_cast<const u8*>(from), bytes);
}

}  // namespace headrace::bench
