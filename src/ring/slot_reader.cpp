// Hands out a large record where it lies, and gives its slot back at the next call.
#include <cstring>

#include "ring/record_reader.hpp"

namespace headrace::detail {
namespace {

class SlotCollector final : public Collector {
 public:
  SlotCollector(const RingView& view, u64 start)
      : view_(view), message_(allocate_pages(view.message_bytes())) {
    place_.at = first_cursor(start, 0);
    oldest_loan_ = place_;
  }

  const Collected* poll() override {
    const Inlet inlet(view_, view_.kind, place_);
    if (holds_slot_ && lends_) place_.at.advance(1, view_.depth);
    if (holds_slot_ && !lends_) inlet.release(Solo{}, 0, 1);
    holds_slot_ = false;
    if (!inlet.look(Solo{}, 0, message_.get())) return nullptr;

    Head head;  // NOLINT(*-member-init)
    std::memcpy(&head, message_.get(), sizeof head);
    holds_slot_ = (view_.kind & EndKind::bulk) != 0;
    const u8* values =
        holds_slot_ ? view_.body(place_.at.slot) : message_.get() + view_.values_at(view_.kind);
    record_ = {head.header,
               head.frame.flags,
               head.frame.omitted,
               {values, u64{head.frame.count} * view_.element_bytes}};
    if (!holds_slot_) inlet.release(Solo{}, 0, 1);
    return &record_;
  }

  bool lend() override {
    return lends_ = (view_.kind & (EndKind::bulk | EndKind::latest)) == EndKind::bulk;
  }

  void give_back(u64 count) override {
    for (; given_back_ < count; ++given_back_) {
      Inlet(view_, view_.kind, oldest_loan_).release(Solo{}, 0, 1);
    }
  }

  u64 skipped() const override { return place_.skipped; }

 private:
  RingView view_;
  InletPlace place_{};
  Memory message_;
  bool holds_slot_ = false;
  bool lends_ = false;
  InletPlace oldest_loan_{};
  u64 given_back_ = 0;
  Collected record_{};
};

}  // namespace

std::unique_ptr<Collector> collect_slots(const RingView& view, u64 start) {
  return std::make_unique<SlotCollector>(view, start);
}

}  // namespace headrace::detail
