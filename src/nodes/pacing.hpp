// Delivers records at full speed, at their recorded pace or at a fixed period. `Records` is a class
// like `FilePlayback`, and `End` is one like `SourceEndpoint`.
#pragma once

#include <algorithm>
#include <atomic>
#include <headrace/writer.hpp>
#include <thread>

#include "base/memory.hpp"
#include "formats/recording.hpp"

namespace headrace::detail {

// Sleeps while there is time, and spins for the last stretch, which a sleep would overshoot. False
// at a stop.
inline bool wait_until_due(Clock::time_point due, const std::atomic<bool>& stopping) {
  using namespace std::chrono_literals;
  for (Duration left = due - Clock::now(); left > 0ns && !stopping; left = due - Clock::now()) {
    if (left > 300us) std::this_thread::sleep_for(std::min<Duration>(left - 200us, 10ms));
  }
  return !stopping;
}

// Gives the next record its recorded number, count and flags. The `late` flag is dropped, since
// this run decides for itself what is late.
template <class End>
void restore_head(const RecordedHead& head, End& end) {
  const u32 flags = head.flags & ~(RecordFlag::late | Marker::any);
  end.restore(head.sequence, {head.count, u32(std::min<u64>(head.omitted, ~u32{0})), flags, 0});
}

// Waits for room in the ring even while it keeps a recording's pace. That may be the pace of a
// faster machine, or of a file read at full speed, and a replay must give the same results each
// time.
template <class Records, class End>
void play_without_loss(Records& playback, bool keeps_pace, End& end,
                       const std::atomic<bool>& stopping) {
  std::optional<Clock::time_point> start;
  while (const Slot<std::byte> slot = end.claim(forever)) {
    const auto head = playback.read(reinterpret_cast<u8*>(slot.samples.data()));
    if (!head) return;
    Metadata metadata{.tag = head->tag};
    if (keeps_pace) {
      if (!start) start = Clock::now();
      metadata.timestamp = *start + Duration(head->timestamp_ns);
      if (!wait_until_due(*metadata.timestamp, stopping)) return;
    }
    restore_head(*head, end);
    if (end.publish(metadata) != Status::ok) return;
  }
}

// Imitates hardware: a record that finds the ring full when it is due is lost. The schedule starts
// with the first record.
template <class Records, class End>
void play_periodically(Records& playback, Duration period, End& end,
                       const std::atomic<bool>& stopping) {
  const Memory discard = reserve_pages(playback.format().bytes());
  std::optional<Clock::time_point> due;
  for (;; *due += period) {
    const Slot<std::byte> slot = end.claim(due ? *due - Clock::now() : Duration::zero());
    if (!slot && slot.status != Status::full) return;
    const auto head =
        playback.read(slot ? reinterpret_cast<u8*>(slot.samples.data()) : discard.get());
    if (!head) return;
    if (!due) due = Clock::now();
    if (!wait_until_due(*due, stopping)) return;
    restore_head(*head, end);
    if (!slot) {
      end.count_lost();
    } else if (end.publish({.tag = head->tag, .timestamp = due}) != Status::ok) {
      return;
    }
  }
}

// Returns at the end of the records, or soon after `stopping` is set. A `period` of zero means that
// there is no fixed period.
template <class Records, class End>
void play(Records& playback, Duration period, bool keeps_pace, End& end,
          const std::atomic<bool>& stopping) {
  if (period == Duration::zero()) return play_without_loss(playback, keeps_pace, end, stopping);
  play_periodically(playback, period, end, stopping);
}

}  // namespace headrace::detail
