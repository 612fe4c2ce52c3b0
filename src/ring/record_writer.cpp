// Fills a ring's slots from the host, and sends each reading lane its copy of the head.
#include "ring/record_writer.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <headrace/copy.hpp>
#include <headrace/detail/engine/role_layout.hpp>
#include <headrace/detail/platform/host_intrinsics.hpp>

#include "base/copy_pool.hpp"

namespace headrace::detail {
namespace {

// A non-temporal store need not win its cache line back from the GPU that polls it, but goes all
// the way to memory. With this many heads to write, that is faster.
constexpr u32 least_streamed_copies = 8;

}  // namespace

WriterState initial_writer_state(const RingView& view, u64 start, u32 replica) {
  WriterState state{};
  if (view.mode.is_queue()) {
    state.at.position = first_word(start);
    state.room_until = state.at.position + (u64{1} << view.depth);
  } else {
    state.at = first_cursor(start, replica);
    state.room_until = start + (view.mode.keeps_latest() ? 0 : view.depth);
  }
  return state;
}

RecordWriter::RecordWriter(const RingSpec& spec, const RingView& view, u64 start,
                           const std::vector<u64>& needed_bytes)
    : view_(view),
      start_(start),
      state_(initial_writer_state(view, start, 0)),
      range_lanes_(spec.sent_ranges != 0 ? spec.range_lanes : 0),
      across_bus_(std::ranges::any_of(spec.readers, &RingSpec::Reader::is_remote)),
      message_(allocate_pages(scratch_slack)),
      end_message_(allocate_pages(scratch_slack)) {
  for (u32 copy = 0; copy < view.copies; ++copy) copies_.push_back({needed_bytes[copy], copy});
  std::ranges::stable_sort(copies_, {}, &Copy::needed_bytes);
}

bool RecordWriter::has_room_for(u32 records) {
  if (state_.room_until < position() + records) state_.room_until = released() + view_.depth;
  return state_.room_until >= position() + records;
}

u64 RecordWriter::released() const {
  u64 least = never;
  for (u32 reader = 0; reader < view_.readers; ++reader) {
    // Acquires the slots from the reader's `store_after_reads`.
    least = std::min(least, load_acquire<Scope::system>(&view_.released[reader].value));
  }
  return std::max(least, start_);
}

u8* RecordWriter::slot() const {
  return has_body() ? view_.body(state_.at.slot) : message_.get() + sizeof(Head);
}

void RecordWriter::fill(const u8* record, u64 first, u64 count) const {
  // Whole cache lines, which streamed stores write without reading them first.
  const u64 begin = first * view_.element_bytes / 64 * 64;
  const u64 end =
      std::min(round_up<u64>((first + count) * view_.element_bytes, 64), record_bytes());
  if (across_bus_ && has_body()) {
    parallel_copy_streamed(slot() + begin, record + begin, end - begin);
  } else {
    parallel_copy(std::as_bytes(std::span(record + begin, record + end)),
                  reinterpret_cast<std::byte*>(slot() + begin));
  }
}

template <class Hint>
void RecordWriter::each_line(std::span<const Copy> copies, Hint hint) const {
  for (const Copy& copy : copies) {
    for (u32 i = 0; i < view_.head_words; i += row_words) hint(heads(copy) + i);
  }
}

void RecordWriter::prefetch_slot() const {
  if (!has_body()) each_line(copies_, prefetch_to_write);
}

// Sends the copies from `sent_` up to `limit`.
void RecordWriter::send(const u8* message, u32 limit, bool ends) {
  const std::span copies(copies_.begin() + sent_, copies_.begin() + limit);
  sent_ = limit;
  const bool streams = across_bus_ && has_body() && copies_.size() >= least_streamed_copies;
  if (streams || copies.size() != copies_.size()) {
    std::array<u64, row_words> row{};
    for (u32 i = 0; i < row_words; ++i) row.at(i) = pack(message, i, stamp_of(state_.at.lap));
    fence_streamed_copies();
    for (const Copy& copy : copies) {
      if (streams) store_streamed(heads(copy), row);
      for (u32 i = 0; i < row_words && !streams; ++i) store_after_fence(heads(copy) + i, row.at(i));
    }
    return fence_streamed_copies();
  }
  each_line(copies, prefetch_to_write);
  if (has_body()) fence_streamed_copies();
  ring_writer().publish(Solo{}, 0, message, ends);
  if (across_bus_) each_line(copies, demote_line);
}

void RecordWriter::publish_strip(const Head& head, u64 bytes) {
  const auto ready =
      u32(std::ranges::upper_bound(copies_, bytes, {}, &Copy::needed_bytes) - copies_.begin());
  if (ready <= sent_) return;
  std::memcpy(message_.get(), &head, sizeof head);
  send(message_.get(), ready, false);
}

void RecordWriter::publish(const Head& head, std::span<const Range> ranges, const u8* address) {
  for (u32 lane = 0; lane < range_lanes_; ++lane) {
    auto* own = reinterpret_cast<Range*>(view_.piece(state_.at.slot, lane));
    for (u64 i = lane; i < ranges.size(); i += range_lanes_) *own++ = ranges[i];
  }
  std::memcpy(message_.get(), &head, sizeof head);
  if (address != nullptr) *reinterpret_cast<const u8**>(message_.get() + sizeof head) = address;
  send_whole();
}

void RecordWriter::publish_channel_value(const void* value) {
  std::memcpy(message_.get(), value, view_.element_bytes);
  send_whole();
}

void RecordWriter::send_whole() {
  send(message_.get(), view_.copies, false);
  sent_ = 0;
  ring_writer().advance(1);
}

void RecordWriter::publish_end(u32 reasons) {
  Head head{{}, {0, 0, Marker::end | reasons, 1}};
  std::memcpy(&head.header, message_.get(), sizeof head.header);
  head.header.timestamp_ns = i64(now_ns());
  std::memcpy(end_message_.get(), &head, sizeof head);
  send(end_message_.get(), view_.copies, true);
}

}  // namespace headrace::detail
