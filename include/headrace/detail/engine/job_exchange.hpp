// How a team that exchanges gets its jobs. Every block of such a team runs the role's stages on its
// own copy of the record, and only the first block, the leader, touches the rings.
//
// A job travels as one exchange (team/block_exchange.hpp). The leader's part is the job and the
// heads of its inputs, with any values that ride in them. Each other block's part is one vector,
// which it sends as soon as it is done with the job before. The leader receives those before it
// releases a slot, and sends its own part only when the next record has come.
#pragma once

#include <headrace/detail/engine/role_layout.hpp>
#include <headrace/detail/team/block_exchange.hpp>

namespace headrace::detail {

// The bytes of a job's exchange, in a team of `blocks`, that come before the inputs' heads.
HEADRACE_FN constexpr u32 job_exchange_bytes(u32 blocks, u32 bytes_of_job = job_bytes) {
  return (blocks - 1) * vector_bytes + bytes_of_job;
}

template <class Job, class Unit>
class JobExchange {
 public:
  // The job lies at the start of `memory`, which has `bytes` for it and the heads. `shares_memory`
  // says that the inputs have values outside their heads, which all blocks read in place.
  HEADRACE_FN JobExchange(Unit unit, u8* memory, u32 bytes, bool shares_memory)
      : unit_(unit),
        memory_(memory),
        vectors_(bytes / vector_bytes),
        shares_memory_(shares_memory) {}

  // For the leader, at the start of a lease and after each job that it has sent.
  HEADRACE_FN void await_followers(BlockExchange& exchange) {
    exchange.receive(unit_, memory_, part_of(exchange));
    const u32 epoch = exchange.count() >> 30;
    if (epoch != epoch_) [[unlikely]]
      exchange.clear_old_stamps(unit_, vectors_);
    epoch_ = epoch;
  }

  // A lease's last exchange is a job's too.
  HEADRACE_FN void open(const BlockExchange& exchange) { epoch_ = (exchange.count() - 1) >> 30; }

  // The leader's fence and the followers' pass on what the leader has acquired.
  HEADRACE_FN void send(BlockExchange& exchange, const Job& job) const {
    if (unit_.rank() == 0) *stored(exchange) = job;
    unit_.sync();
    if (shares_memory_) fence(Scope::gpu);
    exchange.send(unit_, memory_, part_of(exchange));
    exchange.advance();
  }

  HEADRACE_FN Job receive(BlockExchange& exchange) const {
    unit_.sync();
    exchange.send(unit_, memory_, part_of(exchange));
    exchange.receive(unit_, memory_, part_of(exchange));
    exchange.advance();
    if (shares_memory_) fence(Scope::gpu);
    return *stored(exchange);
  }

 private:
  HEADRACE_FN Job* stored(const BlockExchange& exchange) const {
    return reinterpret_cast<Job*>(memory_ + job_exchange_bytes(exchange.blocks(), 0));
  }

  HEADRACE_FN ExchangedPart part_of(const BlockExchange& exchange) const {
    const u32 followers = exchange.blocks() - 1;
    if (exchange.block() == 0) return {followers, vectors_ - followers, vectors_};
    return {exchange.block() - 1, 1, vectors_};
  }

  Unit unit_;
  u8* memory_;
  u32 vectors_;
  bool shares_memory_;
  u32 epoch_ = 0;  // the top bits of the last job's number among the exchanges
};

}  // namespace headrace::detail
