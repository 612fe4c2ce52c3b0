// Feeds a `Reassembler` as a socket would, and checks every byte of each record that it delivers.
#pragma once

#include <algorithm>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

#include "transport/udp/reassembler.hpp"

namespace headrace::test {

struct Arrival {
  u64 number;
  std::optional<u32> bytes = {};  // after the header; by default the payload
  bool is_from_stranger = false;
};

// The samples of a packet are never 0, and depend on its number and their place in it.
class PacketHarness final : detail::udp::RecordSlots {
 public:
  static constexpr Duration timeout = std::chrono::seconds(1);
  static constexpr u32 max_batch = 16;

  PacketHarness(const detail::udp::PacketLayout& layout, u32 payload, u32 depth = 256)
      : layout_(layout),
        payload_(payload),
        slots_(depth, std::vector<u8>(layout.record_bytes, 0xff)),
        reassembler_(layout, depth, timeout, *this) {
    for (std::vector<u8>& slot : slots_) free_.push_back(slot.data());
  }

  // One batch, of at most `max_batch`. Returns how many packets landed in their own places.
  u32 receive(const std::vector<Arrival>& arrivals) {
    static std::vector<u8> buffers(u64{max_batch} * detail::udp::max_packet_bytes);
    std::vector<detail::udp::Packet> batch(max_batch);
    reassembler_.aim(batch);
    batch.resize(arrivals.size());
    u32 placed = 0;
    for (u64 i = 0; i < batch.size(); ++i) {
      auto& [buffer, place, size, is_from_stranger] = batch[i];
      const u32 bytes = arrivals[i].bytes.value_or(payload_);
      buffer = &buffers[i * detail::udp::max_packet_bytes];
      size = layout_.header + bytes;
      is_from_stranger = arrivals[i].is_from_stranger;
      layout_.sequence.write(arrivals[i].number, buffer);
      for (u32 at = 0; at < bytes; ++at) {
        (at < place.size() ? place[at] : buffer[layout_.header + at]) =
            is_from_stranger ? 0xff : sample(arrivals[i].number, at);
      }
      placed += place.empty() ? 0 : 1;
    }
    reassembler_.take(batch, now_);
    reassembler_.expire(now_);
    return placed;
  }

  void fall_silent() { reassembler_.expire(now_ += timeout); }
  void finish() { reassembler_.finish(); }
  // While it holds them, the slots of delivered records stay in use.
  void hold_slots(bool holds) {
    holds_ = holds;
    if (holds) return;
    free_.insert(free_.end(), held_.begin(), held_.end());
    held_.clear();
  }
  const PacketCounters& counters() const { return reassembler_.counters(); }

  // Such as "0:### 3:#-# lost:2": each record's tag, and which of its packets it has.
  std::string outcome() const { return detail::joined(words_, " "); }
  const std::vector<std::string>& lines() const { return lines_; }

 private:
  u8 sample(u64 number, u64 at) const {
    return u8(1 + ((number & layout_.sequence.mask()) % 254 * 7 + at) % 254);
  }

  u8* claim() override {
    if (free_.empty()) return nullptr;
    u8* slot = free_.back();
    free_.pop_back();
    claimed_.insert(slot);
    return slot;
  }

  void deliver(u8* record, u64 tag, bool is_complete) override {
    if (claimed_.erase(record) == 0) throw std::logic_error("an unclaimed slot was delivered");
    std::string parts;
    for (u64 at = 0; at < layout_.record_bytes; ++at) {
      if (at % payload_ == 0) parts += record[at] != 0 ? '#' : '-';
      if (record[at] != (parts.back() == '#' ? sample(tag + at / payload_, at % payload_) : 0)) {
        throw std::logic_error("a record has a wrong sample");
      }
    }
    if (is_complete != (parts.find('-') == std::string::npos)) {
      throw std::logic_error("a record has a wrong flag");
    }
    words_.push_back(std::to_string(tag) + ":" + parts);
    lost_in_a_row_ = 0;
    (holds_ ? held_ : free_).push_back(record);
  }

  void lose(u64 records) override {
    if (lost_in_a_row_ == 0) words_.emplace_back();
    words_.back() = "lost:" + std::to_string(lost_in_a_row_ += records);
  }

  void log(const std::string& line) override { lines_.push_back(line); }

  detail::udp::PacketLayout layout_;
  u32 payload_;
  std::vector<std::vector<u8>> slots_;
  std::vector<u8*> free_;
  std::set<u8*> claimed_;
  std::vector<u8*> held_;
  bool holds_ = false;
  Clock::time_point now_;
  std::vector<std::string> words_;
  std::vector<std::string> lines_;
  u64 lost_in_a_row_ = 0;
  detail::udp::Reassembler reassembler_;
};

}  // namespace headrace::test
