// The sequence numbers of the records in a stream that are not yet answered.
#pragma once

#include <deque>
#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail::net {

// Stores arithmetic series, so evenly spaced numbers take no further memory.
class UnansweredRecords {
 public:
  explicit UnansweredRecords(u64 first_sequence) : first_unanswered_(first_sequence) {}

  // Call it for each record, in order.
  void note(u64 sequence) {
    if (!series_.empty()) {
      Series& last = series_.back();
      if (last.count == 1) last.step = sequence - last.first;
      if (sequence == last.first + last.count * last.step) return void(++last.count);
    }
    series_.push_back({sequence, 0, 1});
  }

  // The first `count` records are answered.
  void mark_answered(u64 count) {
    while (answered_ < count && !series_.empty()) {
      Series& oldest = series_.front();
      const u64 taken = lesser(oldest.count, count - answered_);
      first_unanswered_ = oldest.first + (taken - 1) * oldest.step + 1;
      oldest = {oldest.first + taken * oldest.step, oldest.step, oldest.count - taken};
      answered_ += taken;
      if (oldest.count == 0) series_.pop_front();
    }
  }

  // The number after the last one answered. Where a stream is shared out, that may be another
  // process's record.
  u64 first_unanswered() const { return first_unanswered_; }

 private:
  struct Series {
    u64 first;
    u64 step;
    u64 count;
  };

  std::deque<Series> series_;
  u64 answered_ = 0;
  u64 first_unanswered_;
};

}  // namespace headrace::detail::net
