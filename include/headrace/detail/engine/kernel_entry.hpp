// One launch of the cooperative grid. Its last block is the steward, which alone listens to the
// host's orders and to the clock; the others take roles. The words are listed in lease.hpp.
#pragma once

#include <headrace/detail/engine/connection_stages.hpp>
#include <headrace/detail/engine/fused_chain.hpp>
#include <headrace/detail/engine/role_loop.hpp>
#include <headrace/detail/team/warp_and_block.hpp>

namespace headrace::detail {

class Steward {
 public:
  __device__ Steward(const Lease& lease, Orders* orders)
      : lease_(lease), orders_(orders), all_blocks_(lease.number * (gridDim.x - 1)) {}

  // It stays until the last block has gone, also after a stop, so that it can still trap.
  __device__ void serve() {
    keep_time();
    while (read(lease_.control->departed) < all_blocks_) obey();
  }

 private:
  __device__ static u64 read(const LoneWord& word) { return load_relaxed<Scope::gpu>(&word.value); }

  __device__ void keep_time() {
    Control& control = *lease_.control;
    do {
      if (!obey()) return;
    } while (read(control.arrived) < all_blocks_);
    store_relaxed<Scope::gpu>(&control.admitted.value, lease_.number);
    store_relaxed<Scope::system>(&orders_->begun.value, lease_.number);

    // An overdue lease ends just after a record, when the next is furthest away, or after a grace.
    const u64 begun_ns = now_ns();
    u64 pulse = 0;
    while (read(control.departed) < all_blocks_) {
      if (!obey()) return;
      const u64 age_ns = now_ns() - begun_ns;
      const u64 latest = read(control.pulse);
      if (age_ns < term_ns_) {
        pulse = latest;
      } else if (latest != pulse || age_ns - term_ns_ >= term_ns_ / 16) {
        store_relaxed<Scope::gpu>(&control.called.value, lease_.number);
        return;
      }
    }
  }

  // Reads the orders now and then, which leaves the bus to the teams. False after a stop.
  __device__ bool obey() {
    constexpr u64 interval_ns = 50'000;
    if (now_ns() - obeyed_ns_ < interval_ns) return true;
    obeyed_ns_ = now_ns();
    term_ns_ = lease_.obey(*orders_);
    if (term_ns_ == Orders::trap) __trap();
    return term_ns_ != Orders::stop;
  }

  const Lease& lease_;
  Orders* orders_;
  u64 all_blocks_;
  u64 obeyed_ns_ = 0;
  u64 term_ns_ = never;
};

// What the host writes into constant memory: each role's wiring, then each role's inlets and
// outlets.
template <u32 Roles, u32 Ends>
struct Tables {
  Wiring wirings[Roles];
  RingView ends[Ends];
};

// A role as the entry point lists it.
template <class Unit, class Form, class Stages>
struct Cast {
  static constexpr u32 ends = Form::inlets() + Form::outlets();

  // Serves if `block` is one of this role's. Otherwise counts those off it and returns false.
  HEADRACE_FN static bool serve(const Wiring& wiring, const RingView* rings, const Lease& lease,
                                u32& block, u8* near) {
    const u32 blocks = wiring.teams() * wiring.units;
    if (block >= blocks) {
      block -= blocks;
      return false;
    }
    if (threadIdx.x < Unit::size()) {
      u32 turn = 0;
      const Form form{wiring, rings, rings + Form::inlets()};
      Role<Form, Unit, Stages>(form, {}, lease, Unit(&turn), block, near).serve();
    }
    return true;
  }
};

template <class... Casts, class Table>
HEADRACE_FN void serve_grid(const Lease& lease, Orders* orders, const Table& tables) {
  if (blockIdx.x == gridDim.x - 1) {
    if (threadIdx.x == 0) Steward(lease, orders).serve();
    return;
  }
  // A launch may wait for seconds behind other work, long past a stop. It must then touch nothing.
  Control& control = *lease.control;
  if (threadIdx.x == 0) atomicAdd(reinterpret_cast<unsigned long long*>(&control.arrived), 1);
  const auto is_admitted = [&] {
    return load_relaxed<Scope::gpu>(&control.admitted.value) == lease.number;
  };
  if (__syncthreads_or(threadIdx.x == 0 && !lease.outwait(is_admitted))) return lease.depart();
  extern __shared__ __align__(sizeof(Seat)) u8 near[];
  u8* shared = pinned_down(near);
  u32 block = blockIdx.x;
  const Wiring* wiring = tables.wirings;
  const RingView* rings = tables.ends;
  (Casts::serve(*wiring++, (rings += Casts::ends) - Casts::ends, lease, block, shared) || ...);
  lease.depart();
}

}  // namespace headrace::detail
