// What a user's own kernel calls. docs/own-kernels.md is its manual.
#pragma once

#include <exception>
#include <headrace/channel.hpp>
#include <headrace/detail/engine/own_kernel/exit_vote.hpp>
#include <headrace/detail/team/multi_block_team.hpp>
#include <headrace/detail/team/warp_and_block.hpp>

namespace headrace {

// A resident kernel's first parameter.
class Lease {
  friend class Grid;
  detail::LaunchState launch_state_;
};

namespace detail {

using AnyBlock = Choose<gpu_code, Block<0>, Solo>::Type;

// A block's place among those of its role.
struct BlockPosition {
  u32 first;  // of the role's, among all blocks
  u32 blocks;
  u32 index;
};

}  // namespace detail

// The blocks of a kernel, or of one role, as a team. Every thread makes one, and all threads of a
// block make the same calls. A block that returns, other than when `next` or `proceed` has told it
// to, has ended for good. After a stop, the other waits end the thread.
class Grid : public detail::MultiBlockTeam<detail::AnyBlock, detail::ExitVote> {
 public:
#ifdef __CUDACC__
  __device__ explicit Grid(const Lease& lease)
      : Grid(lease.launch_state_, {0, lease.launch_state_.blocks, detail::gpu::block_number()}) {}
#endif

  HEADRACE_FN Grid(const detail::LaunchState& lease, detail::BlockPosition position)
      : MultiBlockTeam(
            detail::AnyBlock(), position.index, position.blocks,
            &lease.block_states[position.first].barrier.value,
            {lease.exchange_buffers + detail::ExchangeBuffer::bytes(position.first), nullptr},
            detail::ExitVote(lease)),
        block_states_(lease.block_states + position.first) {
    // The last lease's words are ordered by its end.
    meetings_ = block_state().meetings.value;
    const bool has_ended = block_state().finished.value != 0;
    if (unit_.any(lease.lease.stopped())) detail::abandon();
    if (unit_.rank() == 0) waiter_.arrive();
    if (!has_ended) return;
    if (unit_.rank() == 0) waiter_.depart();
    detail::abandon();
  }

  Grid(const Grid&) = delete;
  Grid& operator=(const Grid&) = delete;

  HEADRACE_FN ~Grid() {
    using namespace detail;
    if constexpr (!gpu_code) {
      if (std::uncaught_exceptions() != 0) owed_ = nullptr;
    }
    settle();
    if (unit_.rank() != 0) return;
    const auto& lease = waiter_.launch_state();
    if (!waiter_.leaving && !lease.lease.stopped()) {
      block_state().finished.value = 1;
      if (add_release(&lease.grid_state->finished.value, 1) + 1 == lease.blocks) {
        store_release(&lease.commands->finished.value, 1);
      }
    }
    waiter_.depart();
  }

  HEADRACE_FN u32 blocks() const { return units_; }
  HEADRACE_FN u32 block_index() const { return index_; }
  // This block alone, as a team.
  HEADRACE_FN detail::AnyBlock block() const { return unit_; }

  // The next three are where a lease ends. Each waits for room in the channels that it is given.
  // Where it answers false, return at once: the kernel will be started again.

  // Answers the last ring, and waits for another.
  template <class... Out>
  HEADRACE_FN Received<u64> next(const Doorbell& bell, const Channel<Out>&... out) {
    if (bell.channel_ring.ring.readers != blocks()) fail(detail::Fault::wrong_listeners, blocks());
    return take<u64>(bell.channel_ring, block_index(), true,
                     [&](auto look) { return rest(look, out...); });
  }

  template <class T, class... Out>
  HEADRACE_FN Received<T> next(const Channel<T>& in, const Channel<Out>&... out) {
    return take<T>(in.channel_ring, 0, false, [&](auto look) { return rest(look, out...); });
  }

  // For a block that has no input to wait for.
  template <class... Out>
  HEADRACE_FN bool proceed(const Channel<Out>&... out) {
    settle();
    return rest([] { return true; }, out...);
  }

  // A lease lasts as long as these wait.

  template <class T>
  HEADRACE_FN T receive(const Channel<T>& in) {
    return take<T>(
               in.channel_ring, 0, false,
               [&](auto look) { return wait_unless_stopped(look), true; }, false)
        .value;
  }

  // Sends the first thread's value. Its receiver also sees what the block has written so far.
  template <class T>
  HEADRACE_FN void send(const Channel<T>& out, const std::type_identity_t<T>& value) {
    put(out.channel_ring, value, false);
  }

  // The same without that promise, which saves a fence.
  template <class T>
  HEADRACE_FN void send_relaxed(const Channel<T>& out, const std::type_identity_t<T>& value) {
    put(out.channel_ring, value, true);
  }

  // Whether `send` would not wait.
  template <class T>
  HEADRACE_FN bool has_room(const Channel<T>& out) {
    check_end(out.channel_ring.writer);
    unit_.sync();
    return unit_.any(leads() && finds_room(out.channel_ring));
  }

  // Like `sync`, but waits only until these blocks have made as many such calls. A number past the
  // last block stands for none.
  template <class... Number>
  HEADRACE_FN void sync_with(Number... neighbours) {
    using namespace detail;
    static_assert(sizeof...(Number) <= 32, "with more neighbours, use sync");
    unit_.sync();
    ++meetings_;
    if (unit_.rank() == 0) {
      fence(Scope::gpu);
      store_after_fence(&block_state().meetings.value, meetings_);
    }
    bool met = true;
    for (const u32 i : unit_.indices(sizeof...(Number))) {
      u32 other = 0;
      u32 k = 0;
      ((other = k++ == i ? u32(neighbours) : other), ...);
      // Acquires from the store above.
      met &= other >= blocks() || waiter_.wait_unless_stopped([&] {
        return load_acquire<Scope::gpu>(&block_states_[other].meetings.value) >= meetings_;
      });
    }
    if (unit_.any(!met)) abandon();
  }

  // Like `sync`, among the blocks of all roles.
  HEADRACE_FN void sync_roles() const {
    const auto& lease = waiter_.launch_state();
    const u32 index = u32(block_states_ - lease.block_states) + index_;
    MultiBlockTeam(unit_, index, lease.blocks, &lease.grid_state->barrier.value, {}, waiter_)
        .sync();
  }

  // Any one thread may call these two. The first is for a long loop of the user's own.
  HEADRACE_FN bool stopped() const {
    if (waiter_.attend() && !waiter_.launch_state().lease.stopped()) return false;
    owed_ = nullptr;
    return true;
  }
  // Stops every block, and does not return. The host's `stop` throws an error that names the code.
  HEADRACE_FN void abort(u32 code) const { fail(detail::Fault::aborted, code); }

 protected:
  HEADRACE_FN void fail(detail::Fault fault, u32 number) const {
    waiter_.report(fault, number);
    detail::abandon();
  }

 private:
  using WarpTeam = decltype(detail::AnyBlock::warp());

  HEADRACE_FN detail::BlockState& block_state() const { return block_states_[index_]; }
  // The block's first squad does its waiting.
  HEADRACE_FN bool leads() const { return unit_.rank() < WarpTeam::size(); }

  // The first block to use an end has it for the rest of the launch.
  HEADRACE_FN void check_end(detail::ChannelEndState* place) const {
    if (place == nullptr) fail(detail::Fault::wrong_end, block_index());
    if (unit_.rank() != 0) return;
    const detail::LaunchState& launch_state = waiter_.launch_state();
    const u64 own =
        u64{launch_state.launch} << 32 | u32(&block_state() - launch_state.block_states);
    const u64 owner = detail::load_relaxed<detail::Scope::gpu>(&place->owner);
    if (owner == own ||
        (owner >> 32 != launch_state.launch && detail::replace(&place->owner, owner, own)))
      return;
    fail(detail::Fault::shared_end, block_index());
  }

  // Where a value is packed or unpacked. The block meets at a barrier between two uses.
  HEADRACE_FN static u8* message() {
    return detail::block_memory<Grid, detail::max_value_bytes + detail::message_slack, 8>();
  }

  // Meets, and answers the ring in hand. The host acquires what the block has written with that.
  HEADRACE_FN void settle() {
    unit_.sync();
    if (owed_ != nullptr && unit_.rank() == 0) detail::store_release(owed_, owed_position_);
    owed_ = nullptr;
  }

  template <class Ready, class... Out>
  HEADRACE_FN bool rest(Ready ready, const Channel<Out>&... out) {
    (check_end(out.channel_ring.writer), ...);
    bool roomy = false;
    const auto all_ready = [&] {
      return (roomy = roomy || (finds_room(out.channel_ring) && ...)) && ready();
    };
    waiter_.leaving = !unit_.any(leads() && waiter_.rest(all_ready, WarpTeam()));
    return !waiter_.leaving;
  }

  template <class Ready>
  HEADRACE_FN void wait_unless_stopped(Ready ready) const {
    if (!unit_.any(leads() && waiter_.wait_unless_stopped(ready, WarpTeam()))) detail::abandon();
  }

  template <class T, class Wait>
  HEADRACE_FN Received<T> take(const detail::ChannelRing& in, u32 reader, bool answers, Wait wait,
                               bool rests = true) {
    using namespace detail;
    rests ? settle() : unit_.sync();
    check_end(in.readers == nullptr ? nullptr : in.readers + reader);
    ReaderState place{in.readers[reader].at, 0, 0, 0, 0, 0};
    const RingReader ring_reader(in.ring, {RingKind::channel}, place);
    Received<T> received{Status::ended, {}};
    if (!wait([&] { return ring_reader.look(WarpTeam(), reader, message()); })) return received;
    received.status = Status::ok;
    copy_memory(&received.value, message(), sizeof(T));
    if (answers) {
      place.at.advance(1, in.ring.depth);
      owed_ = &in.ring.released[reader].value;
      owed_position_ = place.at.position;
    } else {
      ring_reader.release(unit_, reader, 1);
    }
    if (unit_.rank() == 0) in.readers[reader].at = place.at;
    return received;
  }

  // For the first squad.
  HEADRACE_FN static bool finds_room(const detail::ChannelRing& out) {
    detail::WriterState place{out.writer->at, out.writer->room_until, 0, {}};
    if (place.at.position < place.room_until) return true;
    if (!detail::RingWriter(out.ring, {detail::RingKind::channel}, place).has_room(WarpTeam(), 0))
      return false;
    if (WarpTeam::rank() == 0) out.writer->room_until = place.room_until;
    WarpTeam::sync();
    return true;
  }

  template <class T>
  HEADRACE_FN void put(const detail::ChannelRing& out, const T& value, bool skips_fence) {
    using namespace detail;
    if (out.writer == nullptr) check_end(nullptr);
    unit_.sync();
    bool sent = false;
    if (leads()) {
      WriterState place{out.writer->at, out.writer->room_until, 0, {}};
      check_end(out.writer);
      if (unit_.rank() == 0) copy_memory(message(), &value, sizeof(T));
      sent = place.at.position < place.room_until ||
             waiter_.wait_unless_stopped([&] { return finds_room(out); }, WarpTeam());
      WarpTeam::sync();
      const RingMode mode{.kind = RingKind::channel,
                          .is_remote = out.ring.mode.is_remote,
                          .is_narrow = true,
                          .skips_fence = skips_fence};
      const RingWriter ring_writer(out.ring, mode, place);
      if (sent) ring_writer.publish(WarpTeam(), 0, message(), false);
      ring_writer.advance(1);
      if (sent && unit_.rank() == 0) out.writer->at = place.at;
    }
    if (!unit_.any(sent)) abandon();
  }

  detail::BlockState* block_states_;  // the role's
  u64 meetings_;
  mutable u64* owed_ = nullptr;  // the answer to a ring, unless its work is given up
  u64 owed_position_ = 0;
};

}  // namespace headrace
