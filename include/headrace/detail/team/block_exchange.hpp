// The exchange's protocol. Each block of a team has its own copy of an array, and fills one part of
// it. It sends that part to all the others, and receives theirs.
//
//   word                      lives in             writer                   readers
//   a part's stamped words    grid memory          the block with the part  every other block
//   a part, within a cluster  each block's shared  the block with the part  that block
//   mbarriers[2], likewise    each block's shared  every block's stores     that block
//
// A stamped word has four bytes of data under the exchange's number, so it proves its own arrival.
// Within a cluster the stores go straight to their place, and count their bytes at an mbarrier.
//
// Exchanges alternate between two sets of memory. Every part holds at least one vector, and a block
// sends its part only after all its threads are done with the exchange before. So a block that has
// received exchange n knows that nobody reads n - 1 any more, and may overwrite that with n + 1.
//
// On a GPU no wait here looks for a stop. The supervisor admits all blocks of a launch or none, and
// a team's blocks leave together, after an exchange that tells them to.
#pragma once

#include <headrace/detail/platform/backoff.hpp>
#include <headrace/detail/platform/cluster.hpp>
#include <headrace/detail/platform/leave_stage.hpp>
#include <headrace/detail/team/copy.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// One block's part of an array. All three count vectors.
struct ExchangedPart {
  u32 first;
  u32 count;
  u32 total;
};

class BlockExchange {
 public:
  static constexpr u32 vector_words = vector_bytes / sizeof(u32);

  struct Setup {
    u32 block = 0;
    u32 blocks = 1;
    u8* buffers = nullptr;  // two of `buffer_bytes`, in the block's own memory
    u32 buffer_bytes = 0;
    u64* mbarriers = nullptr;
    u64* words = nullptr;  // two sets of `set_words`, which the team shares
    u32 set_words = 0;
    bool may_be_in_cluster = false;
    const u64* stop = nullptr;  // all ones after a stop; only a CPU thread looks
    u32 spins = 0;
  };

  HEADRACE_FN explicit BlockExchange(const Setup& setup) : setup_(setup) {}

  HEADRACE_FN u32 block() const { return setup_.block; }
  HEADRACE_FN u32 blocks() const { return setup_.blocks; }
  // Of all exchanges so far, modulo 2^32.
  HEADRACE_FN u32 count() const { return earlier_ + turn_; }

  // Every block calls these at the start and the end of a lease.
  template <class Unit>
  HEADRACE_FN void open(Unit unit, u32 earlier_count) {
    earlier_ = earlier_count;
    if constexpr (gpu::has_clusters) {
      is_in_cluster_ = setup_.may_be_in_cluster && gpu::is_in_cluster();
      if (!is_in_cluster_) return;
      if (unit.rank() < 2) gpu::init_mbarrier(setup_.mbarriers + unit.rank());
      gpu::sync_cluster();
    }
  }
  // A block's shared memory must outlast the stores that are on their way to it.
  HEADRACE_FN void close() const {
    if constexpr (gpu::has_clusters) {
      if (is_in_cluster_) gpu::sync_cluster();
    }
  }

  // Where the next array lies.
  HEADRACE_FN u8* buffer(u64 bytes) const {
    if (bytes > setup_.buffer_bytes) fail_on_scratch_overrun();
    return setup_.buffers + (turn_ & 1) * setup_.buffer_bytes;
  }

  // One exchange is a `send` and a `receive` in either order, and then `advance`. The block has met
  // at a barrier since it wrote its part.
  template <class Unit>
  HEADRACE_FN void send(Unit unit, const u8* array, ExchangedPart own) const {
    if constexpr (gpu::has_clusters) {
      if (is_in_cluster_) [[likely]] {
        const auto* vectors = reinterpret_cast<const gpu::Vector4*>(array) + own.first;
        HEADRACE_ROLLED
        for (const u32 i : unit.indices(own.count * blocks())) {
          if (i % blocks() != block())
            gpu::send_to_block(i % blocks(), vectors + i / blocks(), mbarrier());
        }
        return;
      }
    }
    const u32 first = own.first * vector_words;
    HEADRACE_ROLLED
    for (const u32 i : unit.indices(own.count * vector_words)) {
      store_after_fence(words() + first + i, stamp() | load_data(array, first + i));
    }
  }

  template <class Unit>
  HEADRACE_FN void receive(Unit unit, u8* array, ExchangedPart own) const {
    if constexpr (gpu::has_clusters) {
      if (is_in_cluster_) [[likely]] {
        if (unit.rank() == 0) gpu::expect_bytes(mbarrier(), (own.total - own.count) * vector_bytes);
        while (!gpu::is_phase_over(mbarrier(), turn_ >> 1 & 1)) {
        }
        return;
      }
    }
    HEADRACE_ROLLED
    for (const u32 i : unit.indices(own.total - own.count)) {
      receive_vector(array, i < own.first ? i : i + own.count);
    }
    unit.sync();
  }

  HEADRACE_FN void advance() { ++turn_; }

  // A word that no exchange has written for 2^31 turns would bear the right stamp again. So long
  // before that, one block clears all but the current exchange's first `kept` vectors. It has
  // received that exchange and not yet sent it, so no other block touches those words.
  template <class Unit>
  HEADRACE_FN void clear_old_stamps(Unit unit, u32 kept) const {
    const u32 kept_from = (count() & 1) * setup_.set_words;
    HEADRACE_ROLLED
    for (const u32 i : unit.indices(2 * setup_.set_words)) {
      if (i - kept_from >= kept * vector_words) store_relaxed<Scope::gpu>(setup_.words + i, 0);
    }
    fence(Scope::gpu);
    unit.sync();
    fence(Scope::gpu);
  }

 private:
  // The top bit keeps cleared memory from matching any exchange.
  HEADRACE_FN u64 stamp() const { return u64{count() | 1U << 31} << 32; }
  HEADRACE_FN u64* words() const { return setup_.words + (count() & 1) * setup_.set_words; }
  HEADRACE_FN u64* mbarrier() const { return setup_.mbarriers + (turn_ & 1); }

  HEADRACE_FN static u32 load_data(const u8* array, u32 index) {
    if constexpr (gpu_code) return reinterpret_cast<const u32*>(array)[index];
    u32 data = 0;
    copy_memory(&data, array + u64{index} * sizeof data, sizeof data);
    return data;
  }

  HEADRACE_FN void receive_vector(u8* array, u32 index) const {
    const u64* from = words() + index * vector_words;
    u64 got[vector_words]{};
    for (Backoff backoff(setup_.spins);; backoff.pause()) {
      if constexpr (gpu_code) {
        gpu::load_pair_if(1, from, got[0], got[1]);
        gpu::load_pair_if(1, from + 2, got[2], got[3]);
      } else {
        for (u32 i = 0; i < vector_words; ++i) got[i] = load_before_fence(from + i);
      }
      const u64 wanted = stamp();
      if (((got[0] ^ wanted) | (got[1] ^ wanted) | (got[2] ^ wanted) | (got[3] ^ wanted)) >> 32 ==
          0)
        break;
      if (!gpu_code && load_relaxed<Scope::gpu>(setup_.stop) == ~u64{0}) abandon();
    }
    const gpu::Vector4 vector{u32(got[0]), u32(got[1]), u32(got[2]), u32(got[3])};
    if constexpr (gpu_code) {
      reinterpret_cast<gpu::Vector4*>(array)[index] = vector;
    } else {
      copy_memory(array + u64{index} * vector_bytes, &vector, vector_bytes);
    }
  }

  Setup setup_;
  u32 earlier_ = 0;
  u32 turn_ = 0;  // exchanges in this lease
  bool is_in_cluster_ = false;
};

}  // namespace headrace::detail
