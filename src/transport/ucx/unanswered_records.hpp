// The sequence numbers of the records in a stream that are not yet answered.
#pragma once

#include <deque>
#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail::net {

// Evenly spaced numbers take no memory.
class Numbering {
 public:
  explicit Numbering(u64 first_sequence) : first_open_(first_sequence) {}

  // For each record in turn.
  void note(u64 sequence) {
    if (!stretches_.empty()) {
      Stretch& last = stretches_.back();
      if (last.count == 1) last.step = sequence - last.first;
      if (sequence == last.first + last.count * last.step) return void(++last.count);
    }
    stretches_.push_back({sequence, 0, 1});
  }

  // The first `count` records are answered.
  void settle(u64 count) {
    while (settled_ < count && !stretches_.empty()) {
      Stretch& oldest = stretches_.front();
      const u64 taken = lesser(oldest.count, count - settled_);
      first_open_ = oldest.first + (taken - 1) * oldest.step + 1;
      oldest = {oldest.first + taken * oldest.step, oldest.step, oldest.count - taken};
      settled_ += taken;
      if (oldest.count == 0) stretches_.pop_front();
    }
  }

  // The number after the last one answered. Where a stream is shared out, that may be another
  // process's record.
  u64 first_open() const { return first_open_; }

 private:
  struct Stretch {
    u64 first;
    u64 step;
    u64 count;
  };

  std::deque<Stretch> stretches_;
  u64 settled_ = 0;
  u64 first_open_;
};

}  // namespace headrace::detail::net
