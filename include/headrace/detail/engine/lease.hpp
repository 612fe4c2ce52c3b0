// The lease: how a grid learns that it must leave, for its successor or for good.
//
//   word              lives in      writer                    readers
//   Orders::term_ns   host memory   the host                  the steward
//   Orders::begun     host memory   the steward               the host
//   Orders::finished  host memory   a user's grid, at its end  the host
//   Control::called   grid memory   the steward               every wait
//   Control::arrived  grid memory   each block adds 1         the steward
//   Control::admitted grid memory   the steward               each block, before its work
//   Control::departed grid memory   each block adds 1         the steward
//   Control::pulse    grid memory   teams, after a record     the steward
//
// None of them guards other data, so all are read relaxed: what one lease leaves for the next is
// ordered by the end of its launch.
#pragma once

#include <headrace/detail/platform/atomics.hpp>
#include <headrace/detail/platform/backoff.hpp>

namespace headrace::detail {

inline constexpr u64 never = ~u64{0};

struct Orders {
  static constexpr u64 stop = 0;
  static constexpr u64 trap = 1;  // the only way to end a block that never waits
  LoneWord term_ns;               // how long a lease lasts, `never`, or one of these
  LoneWord begun;                 // the newest lease whose blocks have all reported in
  LoneWord finished;              // not 0 once no further lease has anything to do
};

struct Control {
  LoneWord called;  // the newest lease that must end; `never` ends them all
  LoneWord arrived;
  LoneWord admitted;  // the newest lease whose steward has found no stop among the orders
  LoneWord departed;
  LoneWord pulse;
};

struct Lease {
  Control* control;
  u64 number;     // counts from 1
  u32 spins;      // for `Backoff`
  bool stepwise;  // over from the start, so that each team takes one record at most

  HEADRACE_FN u64 called() const { return load_relaxed<Scope::gpu>(&control->called.value); }
  HEADRACE_FN bool stopped() const { return called() == never; }

  // Reads the host's term, and passes a stop on to every wait.
  HEADRACE_FN u64 obey(const Orders& orders) const {
    const u64 term_ns = load_relaxed<Scope::system>(&orders.term_ns.value);
    if (term_ns == Orders::stop) store_relaxed<Scope::gpu>(&control->called.value, never);
    return term_ns;
  }

  // Every block but the steward calls this once in each launch, however it leaves.
  HEADRACE_FN void depart() const {
#ifdef __CUDA_ARCH__
    if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(&control->departed), 1);
#endif
  }

  // One thread's wait in the middle of its work, which only a stop ends. False then.
  template <class Ready>
  HEADRACE_FN bool outwait(Ready ready) const {
    for (Backoff backoff(spins);; backoff.pause()) {
      const u64 seen = called();
      const bool is_ready = ready();
      if (seen == never) return false;
      if (is_ready) return true;
    }
  }
};

// A unit's waits, all of which end with the lease.
template <class Unit>
class Watch {
 public:
  HEADRACE_FN Watch(Unit unit, const Lease& lease)
      : unit_(unit), lease_(lease), limit_(lease.stepwise ? 0 : lease.number) {}

  // False if the lease is over before `ready()` holds. That is asked at least once, and gives all
  // members the same answer.
  template <class Ready>
  HEADRACE_FN bool until(Ready ready) {
    for (Backoff backoff(lease_.spins);; backoff.pause()) {
      // This load is not used until the poll is back, so it adds nothing to it.
      if (unit_.size() <= 32 || unit_.rank() == 0) called_ = lease_.called();
      if (ready()) return true;
      if (over()) return false;
    }
  }

  // As of the last wait.
  HEADRACE_FN bool over() const { return unit_.any(called_ >= limit_); }

 private:
  Unit unit_;
  const Lease& lease_;
  u64 limit_;
  u64 called_ = 0;
};

}  // namespace headrace::detail
