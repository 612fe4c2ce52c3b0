#include "backend/cpu/own_kernel.hpp"

#include <algorithm>
#include <headrace/detail/team/multi_block_team.hpp>
#include <headrace/error.hpp>

#include "backend/cpu/executor.hpp"
#include "base/background_thread.hpp"

namespace headrace::detail {
namespace {

// The words of `Orders` carry no other data.
u64 read(const LoneWord& word) { return load_relaxed<Scope::system>(&word.value); }
void order(Orders& orders, u64 term_ns) {
  store_relaxed<Scope::system>(&orders.term_ns.value, term_ns);
}

// As on a GPU, each lease starts every block anew, once all have left the last.
void run_leases(const Engagement& engagement, const FailureHandler& fail) {
  Charter charter = engagement.charter;
  Orders& orders = *charter.orders;
  charter.lease.spins = spins_among(charter.blocks + 1);
  const auto guarded = [&](auto work) {
    try {
      work();
    } catch (const Stopped&) {
      return;
    } catch (...) {
      fail(std::current_exception());
      order(orders, Orders::stop);
    }
  };
  while (read(orders.term_ns) != Orders::stop && read(orders.finished) == 0) {
    ++charter.lease.number;
    std::vector<std::jthread> blocks;
    guarded([&] {
      for (u32 block = 0; block < charter.blocks; ++block) {
        blocks.emplace_back(
            [&, block] { guarded([&] { engagement.program.run_block(charter, block); }); });
      }
    });
  }
}

class OwnThreads final : public Execution {
 public:
  OwnThreads(Engagement engagement, const FailureHandler& fail)
      : memory_(engagement.orders),
        orders_(*engagement.charter.orders),
        keeper_("headrace-block", [own = std::move(engagement), fail] { run_leases(own, fail); }) {
    for (Backoff backoff(0); leases() == 0 && !keeper_.join_until({});) backoff.pause();
  }

  bool halt(Duration patience) override {
    order(orders_, Orders::stop);
    return keeper_.join_until(deadline_after(patience));
  }

  u64 leases() const override { return read(orders_.begun); }

 private:
  Memory memory_;
  Orders& orders_;
  Background keeper_;
};

}  // namespace

std::unique_ptr<Execution> start_own_threads(Engagement engagement, Duration term,
                                             const FailureHandler& fail) {
  if (!engagement.program.run_block) {
    throw InputError("this kernel is only for a GPU, and the back end is the CPU");
  }
  if (engagement.charter.blocks > max_threads) {
    throw InputError(std::to_string(engagement.charter.blocks) +
                     " blocks are too many: the CPU takes " + std::to_string(max_threads) +
                     "; give each more work");
  }
  std::ranges::fill(engagement.workspace, 0);
  order(*engagement.charter.orders, term == forever ? never : u64(term.count()));
  return std::make_unique<OwnThreads>(std::move(engagement), fail);
}

}  // namespace headrace::detail
