// Keeps each sent message alive until UCX has finished with it.
#pragma once

#include <algorithm>
#include <list>
#include <vector>

#include "transport/ucx/wire.hpp"
#include "transport/ucx/worker.hpp"

namespace headrace::detail::net {

// Reuses its entries, so it allocates only when more messages are in flight than ever before.
class Outbox {
 public:
  struct PendingSend {
    Transfer transfer = Transfer::done;
    std::vector<u8> header;
    std::vector<u8> data;       // empty if the data are sent straight from a ring's slot
    u64 borrowed_slot = never;  // the position of that slot in the stream

    template <class... Fields>
    void set_header(const Fields&... fields) {
      header.resize((sizeof fields + ...));
      auto next = header.begin();
      ((next = std::ranges::copy(bytes_of(fields), next).out), ...);
    }
  };

  // Returns an empty message, to be filled and sent.
  PendingSend& add() {
    if (spare_.empty()) spare_.emplace_back();
    sent_.splice(sent_.end(), spare_, spare_.begin());
    sent_.back().data.clear();
    sent_.back().borrowed_slot = never;
    return sent_.back();
  }

  // Recycles the oldest messages whose transfer is over. A failed one that borrows a slot is kept,
  // since its receiver may only be suspended, and may still read that slot.
  void recycle() {
    const auto is_over = [](const PendingSend& message) {
      return message.transfer == Transfer::done ||
             (message.transfer == Transfer::failed && message.borrowed_slot == never);
    };
    while (!sent_.empty() && is_over(sent_.front())) {
      spare_.splice(spare_.begin(), sent_, sent_.begin());
    }
  }

  u64 size() const { return sent_.size(); }

  // The position of the oldest slot that a receiver may still read, or `never`.
  u64 first_borrowed() const {
    for (const PendingSend& message : sent_) {
      if (message.borrowed_slot != never) return message.borrowed_slot;
    }
    return never;
  }

 private:
  std::list<PendingSend> sent_;
  std::list<PendingSend> spare_;
};

}  // namespace headrace::detail::net
