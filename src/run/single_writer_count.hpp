// A count that one thread keeps and any thread reads.
#pragma once

#include <atomic>
#include <headrace/detail/platform/compiler.hpp>

namespace headrace::detail {

// With one writer, adding needs no locked instruction. A count guards no other data.
class Count {
 public:
  void add(u64 amount) { set(get() + amount); }
  void set(u64 value) { value_.store(value, std::memory_order_relaxed); }
  u64 get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<u64> value_ = 0;
};

}  // namespace headrace::detail
