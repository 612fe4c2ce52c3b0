// Keeps what has been sent until UCX is done with it.
#pragma once

#include <algorithm>
#include <list>
#include <vector>

#include "transport/ucx/wire.hpp"
#include "transport/ucx/worker.hpp"

namespace headrace::detail::net {

// It allocates only when more is on its way than ever before.
class Outbox {
 public:
  struct Letter {
    Transfer transfer = Transfer::done;
    std::vector<u8> header;
    std::vector<u8> data;  // unless they lie in a slot
    u64 borrows = never;   // the position of that slot

    template <class... Fields>
    void set_header(const Fields&... fields) {
      header.resize((sizeof fields + ...));
      auto next = header.begin();
      ((next = std::ranges::copy(bytes_of(fields), next).out), ...);
    }
  };

  // An empty one, to be filled and sent.
  Letter& add() {
    if (spare_.empty()) spare_.emplace_back();
    sent_.splice(sent_.end(), spare_, spare_.begin());
    sent_.back().data.clear();
    sent_.back().borrows = never;
    return sent_.back();
  }

  // A slot whose letter has failed may still be read, by a process that was only suspended.
  void tidy() {
    const auto is_over = [](const Letter& letter) {
      return letter.transfer == Transfer::done ||
             (letter.transfer == Transfer::failed && letter.borrows == never);
    };
    while (!sent_.empty() && is_over(sent_.front())) {
      spare_.splice(spare_.begin(), sent_, sent_.begin());
    }
  }

  u64 size() const { return sent_.size(); }

  u64 first_borrowed() const {
    for (const Letter& letter : sent_) {
      if (letter.borrows != never) return letter.borrows;
    }
    return never;
  }

 private:
  std::list<Letter> sent_;
  std::list<Letter> spare_;
};

}  // namespace headrace::detail::net
