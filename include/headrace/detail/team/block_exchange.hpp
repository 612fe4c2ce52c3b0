// The exchange's protocol. Each block of a team has its own copy of an array, and fills one part of
// it. It sends that part to all the others, and receives theirs.
//
//   word                      lives in             writer                   readers
//   a part's stamped words    grid memory          the block with the part  every other block
//   a part, within a cluster  each block's shared  the block with the part  that block
//   mbarriers, likewise       each block's shared  every block's stores     that block
//
// A stamped word has four bytes of data under the exchange's number, so it proves its own arrival.
// Within a cluster the stores go straight to their place, and count their bytes at an mbarrier.
//
// Exchanges alternate between two sets of memory. Every part holds at least one vector, and a block
// sends its part only after all its threads are done with the exchange before. So a block that has
// received exchange n knows that nobody reads n - 1 any more, and may overwrite that with n + 1.
//
// A broadcast is an exchange whose values go straight from registers to places of the stage's
// choice, in the sending block too. The barrier that it lacks before its stores comes after them,
// while they are on their way. It keeps a thread that sends nothing from missing a phase.
//
// On a GPU no wait here looks for a stop. The supervisor admits all blocks of a launch or none, and
// a team's blocks leave together, after an exchange that tells them to.
#pragma once

#include <headrace/detail/platform/backoff.hpp>
#include <headrace/detail/platform/cluster.hpp>
#include <headrace/detail/platform/leave_stage.hpp>
#include <headrace/detail/team/copy.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace {

// The sending end of a broadcast. It is small, and can be passed by value.
class Broadcast {
 public:
  HEADRACE_FN Broadcast(u32 block, u32 blocks, u64* mbarrier, u64* words, u64 stamp,
                        bool is_in_cluster)
      : mbarrier_(mbarrier),
        words_(words),
        stamp_(stamp),
        block_(block),
        blocks_(blocks),
        is_in_cluster_(is_in_cluster) {}

  // Stores this block's value number `slot` at `place`, in every block. If `members` threads hold
  // the value, each may make this call with its own `member`, and they share the work. A `member`
  // past those does nothing.
  template <class T>
  HEADRACE_FN void put(u32 slot, T* place, T value, u32 member = 0, u32 members = 1) const {
    static_assert(sizeof(T) == 4 || sizeof(T) == 8 || sizeof(T) == 16,
                  "a broadcast value has 4, 8 or 16 bytes");
    if (blocks_ == 1) {
      if (member == 0) *place = value;
      return;
    }
    if constexpr (detail::gpu::has_clusters) {
      // Each store behind a branch of its own would wait for the one before.
      if (all_of(is_in_cluster_, member < lesser(members, blocks_))) {
        for (u32 first = 0; first < blocks_; first += members) {
          if (first + members <= blocks_ || first == 0 || first + member < blocks_)
            detail::gpu::send_to_block(first + member, place, value, mbarrier_);
        }
      }
      if (is_in_cluster_) return;
    }
    constexpr u32 count = sizeof(T) / 4;
    u32 data[count];
    detail::copy_memory(data, &value, sizeof value);
    for (u32 i = 0; member == 0 && i < count; ++i)
      detail::store_after_fence(words_ + (slot * blocks_ + block_) * count + i, stamp_ | data[i]);
  }

 private:
  u64* mbarrier_;
  u64* words_;
  u64 stamp_;
  u32 block_;
  u32 blocks_;
  bool is_in_cluster_;
};

namespace detail {

// One block's part of an array. All three count vectors.
struct ExchangedPart {
  u32 first;
  u32 count;
  u32 total;
};

class BlockExchange {
 public:
  static constexpr u32 vector_words = vector_bytes / sizeof(u32);
  // Exchanges take two in turn, and the third is for `load`.
  static constexpr u32 mbarrier_count = 3;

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
      if (unit.rank() < mbarrier_count) gpu::init_mbarrier(setup_.mbarriers + unit.rank());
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
          const gpu::Vector4* vector = vectors + i / blocks();
          if (i % blocks() != block())
            gpu::send_to_block(i % blocks(), vector, *vector, mbarrier());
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
        gpu::expect_bytes(unit.rank() == 0, mbarrier(), (own.total - own.count) * vector_bytes);
        return gpu::await_phase(true, mbarrier(), parity());
      }
    }
    HEADRACE_ROLLED
    for (const u32 i : unit.indices(own.total - own.count)) {
      const u32 index = i < own.first ? i : i + own.count;
      receive_value(reinterpret_cast<gpu::Vector4*>(array) + index, index);
    }
    unit.sync();
  }

  // A broadcast is some `put`s, and then `collect`. Every block puts `slots` values, and
  // `place_of(block, slot)` says where.
  HEADRACE_FN Broadcast broadcast() const {
    return {block(), blocks(), mbarrier(), words(), stamp(), is_in_cluster_};
  }

  template <class Unit, class PlaceOf>
  HEADRACE_FN void collect(Unit unit, u32 slots, PlaceOf place_of) {
    if (blocks() == 1) return unit.sync();
    constexpr u32 bytes = sizeof(*place_of(0, 0));
    if (!is_in_cluster_) {
      if (slots * blocks() > setup_.set_words / (bytes / sizeof(u32))) fail_on_scratch_overrun();
      HEADRACE_ROLLED
      for (const u32 i : unit.indices(slots * blocks()))
        receive_value(place_of(i % blocks(), i / blocks()), i);
    }
    if constexpr (gpu::has_clusters)
      gpu::expect_bytes(all_of(is_in_cluster_, unit.rank() == 0), mbarrier(),
                        slots * blocks() * bytes);
    unit.sync();
    if constexpr (gpu::has_clusters) gpu::await_phase(is_in_cluster_, mbarrier(), parity());
    advance();
  }

  // Whether `load` may be called, once for each job.
  HEADRACE_FN bool can_load() const { return gpu::has_multicast && is_in_cluster_; }

  // The first block has the GPU's copy engine read whole vectors into every block. It starts on
  // that while the others still wait for the job. They sent their part of the job's exchange when
  // they were done with the last, so the place is free, and the barrier's last phase is over.
  template <class Unit>
  HEADRACE_FN void load(Unit unit, void* place, const void* from, u32 bytes) {
    if constexpr (gpu::has_multicast) {
      u64* barrier = setup_.mbarriers + 2;
      if (block() == 0 && unit.rank() == 0) gpu::multicast(blocks(), place, from, bytes, barrier);
      gpu::expect_bytes(unit.rank() == 0, barrier, bytes);
      gpu::await_phase(true, barrier, loads_++ & 1);
    }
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
  HEADRACE_FN u32 parity() const { return turn_ >> 1 & 1; }

  HEADRACE_FN static u32 load_data(const u8* array, u32 index) {
    if constexpr (gpu_code) return reinterpret_cast<const u32*>(array)[index];
    u32 data = 0;
    copy_memory(&data, array + u64{index} * sizeof data, sizeof data);
    return data;
  }

  // Waits for value number `index` among the stamped words.
  template <class T>
  HEADRACE_FN void receive_value(T* place, u32 index) const {
    constexpr u32 count = sizeof(T) / 4;
    const u64* from = words() + index * count;
    u64 got[count]{};
    for (Backoff backoff(setup_.spins);; backoff.pause()) {
      if constexpr (gpu_code && count > 1) {
        for (u32 i = 0; i < count; i += 2) gpu::load_pair_if(1, from + i, got[i], got[i + 1]);
      } else {
        for (u32 i = 0; i < count; ++i) got[i] = load_before_fence(from + i);
      }
      u64 differences = 0;
      for (const u64 word : got) differences |= word ^ stamp();
      if (differences >> 32 == 0) break;
      if (!gpu_code && load_relaxed<Scope::gpu>(setup_.stop) == ~u64{0}) abandon();
    }
    u32 data[count];
    for (u32 i = 0; i < count; ++i) data[i] = u32(got[i]);
    if constexpr (gpu_code) {
      T value;
      copy_memory(&value, data, sizeof value);
      *place = value;
    } else {
      copy_memory(place, data, sizeof data);
    }
  }

  Setup setup_;
  u32 earlier_ = 0;
  u32 turn_ = 0;  // exchanges in this lease
  u32 loads_ = 0;
  bool is_in_cluster_ = false;
};

}  // namespace detail
}  // namespace headrace
