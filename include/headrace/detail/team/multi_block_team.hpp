// A team of several units: GPU blocks, or CPU threads. Its calls are listed in team.hpp.
//
//   word         lives in     writer          readers
//   the barrier  grid memory  each unit adds  each unit's first thread
#pragma once

#include <headrace/detail/platform/leave_stage.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

template <class Waiter>
concept HoldsReductionPhase = requires(const Waiter& waiter) { waiter.reduction_phase; };

// `Waiter` is a `Lease` or an `ExitVote`. It has `wait_unless_stopped` and `before_abandon`, and
// may hold the reduction buffer's `reduction_phase`.
template <class Unit, class Waiter>
class MultiBlockTeam : public TeamBase<MultiBlockTeam<Unit, Waiter>> {
 public:
  // `barrier` starts at 0. `buffer` has room for `units` members. A team of one unit touches
  // neither.
  HEADRACE_FN MultiBlockTeam(Unit unit, u32 index, u32 units, u64* barrier, ReductionBuffer buffer,
                             const Waiter& waiter)
      : unit_(unit),
        index_(index),
        units_(units),
        waiter_(waiter),
        barrier_(barrier),
        buffer_(buffer) {}

  HEADRACE_FN u32 rank() const { return index_ * Unit::size() + unit_.rank(); }
  HEADRACE_FN u32 size() const { return units_ * Unit::size(); }

  HEADRACE_FN Indices indices(u32 count) const {
    if constexpr (is_same<Unit, Solo>) {
      return this->share(count);
    } else {
      return {rank(), count, size()};
    }
  }

  // The end of a lease never interrupts a barrier, since all units finish the work that they began
  // together. A stop does, and then this call does not return.
  HEADRACE_FN void sync() const {
    unit_.sync();
    if (units_ != 1) meet(barrier_, index_ == 0 ? top - (units_ - 1) : 1, waiter_);
  }

  template <class T, class Op>
  HEADRACE_FN T reduce(T value, Op op) const {
    value = unit_.reduce(value, op);
    if (units_ == 1) return value;
    const T* values = gather(value);
    // One thread folds a few values faster than its warp can share them out.
    if (units_ > 8) return unit_.warp().fold(values, units_, op);
    return fold(values, units_, op);
  }

  template <class T>
  HEADRACE_FN Scanned<T> scan(T value) const {
    const Scanned<T> in_unit = unit_.scan(value);
    if (units_ == 1) return in_unit;
    return join_scans(in_unit.before, gather(in_unit.total), index_, units_);
  }

  template <class T>
  HEADRACE_FN T broadcast(T value) const {
    return units_ == 1 ? unit_.broadcast(value) : *gather(value);
  }

  // This block alone, as a team.
  HEADRACE_FN Unit block() const { return unit_; }
  HEADRACE_FN u32 blocks() const { return units_; }
  HEADRACE_FN u32 block_index() const { return index_; }

  HEADRACE_FN auto warp() const { return unit_.warp(); }
  HEADRACE_FN u32 warps() const { return units_ * Unit::warps(); }

  HEADRACE_FN Indices warp_indices(u32 count) const {
    if constexpr (is_same<Unit, Solo>) {
      return this->share(count);
    } else {
      return {index_ * Unit::warps() + unit_.warp_indices(count).first, count, warps()};
    }
  }

 protected:
  Unit unit_;
  u32 index_;
  u32 units_;
  Waiter waiter_;

 private:
  static constexpr u64 top = u64{1} << 63;
  // A reference would keep the team out of registers, but a waiter with state cannot be copied.
  using PassedWaiter = typename Choose<HoldsReductionPhase<Waiter>, const Waiter&, Waiter>::Type;

  // The units' `part`s sum to the top bit, so it flips when the last of them arrives. Each adds
  // with a release what the others then acquire.
  HEADRACE_CALLED static void meet(u64* barrier, u64 part, PassedWaiter waiter) {
    const auto arrive_and_wait = [&] {
      const u64 before = add_release(barrier, part);
      return waiter.wait_unless_stopped(
          [&] { return ((before ^ load_acquire<Scope::gpu>(barrier)) & top) != 0; });
    };
    if (Unit::any(Unit::rank() == 0 && arrive_and_wait())) return;
    waiter.before_abandon();
    abandon();
  }

  // The value of each unit's first thread.
  template <class T>
  HEADRACE_FN const T* gather(T value) const {
    T* values = nullptr;
    // A team that held a pointer to its own phase could not stay in registers.
    if constexpr (!HoldsReductionPhase<Waiter>) {
      values = buffer_.next<T>(units_);
    } else {
      values = buffer_.half<T>(waiter_.reduction_phase ^= 1, units_);
    }
    if (unit_.rank() == 0) values[index_] = value;
    sync();
    return values;
  }

  u64* barrier_;
  ReductionBuffer buffer_;
};

}  // namespace headrace::detail
