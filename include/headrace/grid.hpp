// `Grid`: what a user's own kernel calls on the device. docs/reference/own-kernels.md is its
// manual.
#pragma once

#include <exception>
#include <headrace/channel.hpp>
#include <headrace/detail/engine/user_kernel/exit_vote.hpp>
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
  u32 first;  // the role's first block, among all blocks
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

  HEADRACE_FN Grid(const detail::LaunchState& launch_state, detail::BlockPosition position)
      : MultiBlockTeam(
            detail::AnyBlock(), position.index, position.blocks,
            &launch_state.block_states[position.first].barrier.value,
            {launch_state.reduction_buffers + detail::ReductionBuffer::bytes(position.first),
             nullptr},
            detail::ExitVote(launch_state)),
        block_states_(launch_state.block_states + position.first) {
    // The last lease's words are ordered by its end.
    sync_count_ = block_state().sync_count.value;
    const bool has_ended = block_state().finished.value != 0;
    if (unit_.any(launch_state.lease.stopped())) detail::abandon();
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
      if (std::uncaught_exceptions() != 0) pending_answer_ = nullptr;
    }
    sync_and_answer();
    if (unit_.rank() != 0) return;
    const auto& launch_state = waiter_.launch_state();
    if (!waiter_.leaving && !launch_state.lease.stopped()) {
      block_state().finished.value = 1;
      if (add_release(&launch_state.grid_state->finished.value, 1) + 1 == launch_state.blocks) {
        store_release(&launch_state.commands->finished.value, 1);
      }
    }
    waiter_.depart();
  }

  // The next three are where a lease ends. Each waits for room in the channels that it is given.
  // Where it answers false, return at once: the kernel will be started again.

  // Answers the doorbell's last ring, and waits for another.
  template <class... Out>
  HEADRACE_FN Received<u64> next(const Doorbell& bell, const Channel<Out>&... out) {
    if (bell.channel_ring.ring.readers != blocks())
      fail(detail::Fault::wrong_block_count, blocks());
    return read_channel<u64>(bell.channel_ring, block_index(), true,
                             [&](auto poll) { return wait_between_work(poll, out...); });
  }

  template <class T, class... Out>
  HEADRACE_FN Received<T> next(const Channel<T>& in, const Channel<Out>&... out) {
    return read_channel<T>(in.channel_ring, 0, false,
                           [&](auto poll) { return wait_between_work(poll, out...); });
  }

  // For a block that has no input to wait for.
  template <class... Out>
  HEADRACE_FN bool proceed(const Channel<Out>&... out) {
    sync_and_answer();
    return wait_between_work([] { return true; }, out...);
  }

  // The calls below never end a lease: it lasts as long as they wait.

  template <class T>
  HEADRACE_FN T receive(const Channel<T>& in) {
    return read_channel<T>(
               in.channel_ring, 0, false,
               [&](auto poll) { return wait_unless_stopped(poll), true; }, false)
        .value;
  }

  // Sends the first thread's value. Its receiver also sees what the block has written so far.
  template <class T>
  HEADRACE_FN void send(const Channel<T>& out, const std::type_identity_t<T>& value) {
    write_channel(out.channel_ring, value, false);
  }

  // The same without that promise, which saves a fence.
  template <class T>
  HEADRACE_FN void send_relaxed(const Channel<T>& out, const std::type_identity_t<T>& value) {
    write_channel(out.channel_ring, value, true);
  }

  // Whether `send` would not wait.
  template <class T>
  HEADRACE_FN bool has_room(const Channel<T>& out) {
    claim_end(out.channel_ring.writer);
    unit_.sync();
    return unit_.any(in_first_warp() && poll_room(out.channel_ring));
  }

  // Like `sync`, but waits only until these blocks have made as many such calls. A number past the
  // last block stands for none.
  template <class... Number>
  HEADRACE_FN void sync_with(Number... neighbours) {
    using namespace detail;
    static_assert(sizeof...(Number) <= 32, "with more neighbours, use sync");
    unit_.sync();
    ++sync_count_;
    if (unit_.rank() == 0) {
      fence(Scope::gpu);
      store_after_fence(&block_state().sync_count.value, sync_count_);
    }
    bool all_arrived = true;
    for (const u32 i : unit_.indices(sizeof...(Number))) {
      u32 other = 0;
      u32 k = 0;
      ((other = k++ == i ? u32(neighbours) : other), ...);
      // Acquires from the store above.
      all_arrived &= other >= blocks() || waiter_.wait_unless_stopped([&] {
        return load_acquire<Scope::gpu>(&block_states_[other].sync_count.value) >= sync_count_;
      });
    }
    if (unit_.any(!all_arrived)) abandon();
  }

  // Like `sync`, among the blocks of all roles.
  HEADRACE_FN void sync_roles() const {
    const auto& launch_state = waiter_.launch_state();
    const u32 index = u32(block_states_ - launch_state.block_states) + index_;
    MultiBlockTeam(unit_, index, launch_state.blocks, &launch_state.grid_state->barrier.value, {},
                   waiter_)
        .sync();
  }

  // Any one thread may call these two. The first is for a long loop of the user's own.
  HEADRACE_FN bool stopped() const {
    if (waiter_.supervise_if_due() && !waiter_.launch_state().lease.stopped()) return false;
    pending_answer_ = nullptr;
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
  // The block's first warp does its waiting.
  HEADRACE_FN bool in_first_warp() const { return unit_.rank() < WarpTeam::size(); }

  // The first block to use a channel's end owns it for the rest of the launch. Any other fails.
  HEADRACE_FN void claim_end(detail::ChannelEndState* end_state) const {
    if (end_state == nullptr) fail(detail::Fault::wrong_end, block_index());
    if (unit_.rank() != 0) return;
    const detail::LaunchState& launch_state = waiter_.launch_state();
    const u64 own =
        u64{launch_state.launch} << 32 | u32(&block_state() - launch_state.block_states);
    const u64 owner = detail::load_relaxed<detail::Scope::gpu>(&end_state->owner);
    if (owner == own || (owner >> 32 != launch_state.launch &&
                         detail::compare_and_swap(&end_state->owner, owner, own)))
      return;
    fail(detail::Fault::shared_end, block_index());
  }

  // Where a value is packed or unpacked. The block meets at a barrier between two uses.
  HEADRACE_FN static u8* message() {
    return detail::block_memory<Grid, detail::max_value_bytes + detail::message_slack, 8>();
  }

  // A block barrier, and then the answer to the doorbell's last ring, if one is pending. With that
  // answer the host acquires what the block has written.
  HEADRACE_FN void sync_and_answer() {
    unit_.sync();
    if (pending_answer_ != nullptr && unit_.rank() == 0)
      detail::store_release(pending_answer_, pending_position_);
    pending_answer_ = nullptr;
  }

  template <class Ready, class... Out>
  HEADRACE_FN bool wait_between_work(Ready ready, const Channel<Out>&... out) {
    (claim_end(out.channel_ring.writer), ...);
    bool has_found_room = false;
    const auto all_ready = [&] {
      return (has_found_room = has_found_room || (poll_room(out.channel_ring) && ...)) && ready();
    };
    waiter_.leaving =
        !unit_.any(in_first_warp() && waiter_.wait_between_work(all_ready, WarpTeam()));
    return !waiter_.leaving;
  }

  template <class Ready>
  HEADRACE_FN void wait_unless_stopped(Ready ready) const {
    if (!unit_.any(in_first_warp() && waiter_.wait_unless_stopped(ready, WarpTeam())))
      detail::abandon();
  }

  template <class T, class Wait>
  HEADRACE_FN Received<T> read_channel(const detail::ChannelRing& in, u32 reader, bool is_doorbell,
                                       Wait wait, bool may_end_lease = true) {
    using namespace detail;
    may_end_lease ? sync_and_answer() : unit_.sync();
    claim_end(in.readers == nullptr ? nullptr : in.readers + reader);
    ReaderState end_state{in.readers[reader].at};
    const RingReader ring_reader(in.ring, {RingKind::channel}, end_state);
    Received<T> received{Status::ended, {}};
    if (!wait([&] { return ring_reader.poll(WarpTeam(), reader, message()); })) return received;
    received.status = Status::ok;
    copy_memory(&received.value, message(), sizeof(T));
    if (is_doorbell) {
      end_state.at.advance(1, in.ring.depth);
      pending_answer_ = &in.ring.released[reader].value;
      pending_position_ = end_state.at.position;
    } else {
      ring_reader.release(unit_, reader, 1);
    }
    if (unit_.rank() == 0) in.readers[reader].at = end_state.at;
    return received;
  }

  // Whether the channel has a free slot. Only the first warp calls this.
  HEADRACE_FN static bool poll_room(const detail::ChannelRing& out) {
    detail::WriterState end_state{out.writer->at, out.writer->room_until, 0, {}};
    if (end_state.at.position < end_state.room_until) return true;
    if (!detail::RingWriter(out.ring, {detail::RingKind::channel}, end_state)
             .has_room(WarpTeam(), 0))
      return false;
    if (WarpTeam::rank() == 0) out.writer->room_until = end_state.room_until;
    WarpTeam::sync();
    return true;
  }

  template <class T>
  HEADRACE_FN void write_channel(const detail::ChannelRing& out, const T& value, bool skips_fence) {
    using namespace detail;
    if (out.writer == nullptr) claim_end(nullptr);
    unit_.sync();
    bool sent = false;
    if (in_first_warp()) {
      WriterState end_state{out.writer->at, out.writer->room_until, 0, {}};
      claim_end(out.writer);
      if (unit_.rank() == 0) copy_memory(message(), &value, sizeof(T));
      sent = end_state.at.position < end_state.room_until ||
             waiter_.wait_unless_stopped([&] { return poll_room(out); }, WarpTeam());
      WarpTeam::sync();
      const RingMode mode{.kind = RingKind::channel,
                          .is_remote = out.ring.mode.is_remote,
                          .is_narrow = true,
                          .skips_fence = skips_fence};
      const RingWriter ring_writer(out.ring, mode, end_state);
      if (sent) ring_writer.publish(WarpTeam(), 0, message(), false);
      ring_writer.advance(1);
      if (sent && unit_.rank() == 0) out.writer->at = end_state.at;
    }
    if (!unit_.any(sent)) abandon();
  }

  detail::BlockState* block_states_;  // of the role's blocks
  u64 sync_count_;                    // calls of `sync_with` so far
  // The word that answers the doorbell's last ring. Null if none is due, or its work is given up.
  mutable u64* pending_answer_ = nullptr;
  u64 pending_position_ = 0;
};

}  // namespace headrace
