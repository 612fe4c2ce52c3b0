// Reads a ring of slots on the host. A large record is returned in place, and its slot is released
// at the next call.
#include <cstring>
#include <utility>

#include "ring/record_reader.hpp"

namespace headrace::detail {
namespace {

class SlotReader final : public RecordReader {
 public:
  SlotReader(const RingView& view, u64 start)
      : view_(view), message_(allocate_pages(view.message_bytes(view.mode))) {
    state_.at = first_cursor(start, 0);
  }

  const ReceivedRecord* poll() override {
    const RingReader ring_reader(view_, view_.mode, state_);
    if (holds_slot_ && lends_) state_.at.advance(1, view_.depth);
    if (holds_slot_ && !lends_) ring_reader.release(Solo{}, 0, 1);
    holds_slot_ = false;
    if (!ring_reader.poll(Solo{}, 0, message_.get())) return nullptr;

    Head head;  // NOLINT(*-member-init)
    std::memcpy(&head, message_.get(), sizeof head);
    holds_slot_ = view_.mode.has_body();
    const u8* values =
        holds_slot_ ? view_.body(state_.at.slot) : message_.get() + view_.values_at(view_.mode);
    record_ = {head.header,
               head.payload.flags,
               head.payload.omitted,
               {values, u64{head.payload.count} * view_.element_bytes}};
    if (!holds_slot_) ring_reader.release(Solo{}, 0, 1);
    return &record_;
  }

  bool lend() override {
    if (!lends_) oldest_lent_ = state_;
    return lends_ = view_.mode.has_body() && !view_.mode.keeps_latest();
  }

  void stop_lending() override {
    if (std::exchange(lends_, false)) RingReader(view_, view_.mode, state_).release(Solo{}, 0, 0);
  }

  void give_back(u64 count) override {
    for (; given_back_ < count; ++given_back_) {
      RingReader(view_, view_.mode, oldest_lent_).release(Solo{}, 0, 1);
    }
  }

  u64 skipped() const override { return state_.skipped; }

 private:
  RingView view_;
  ReaderState state_{};
  Memory message_;
  bool holds_slot_ = false;
  bool lends_ = false;
  ReaderState oldest_lent_{};
  u64 given_back_ = 0;
  ReceivedRecord record_{};
};

}  // namespace

std::unique_ptr<RecordReader> make_slot_reader(const RingView& view, u64 start) {
  return std::make_unique<SlotReader>(view, start);
}

}  // namespace headrace::detail
