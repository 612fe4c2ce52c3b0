// Feeds a run from the user's own memory: tracks which memory is registered, and which buffers are
// lent to the run.
#pragma once

#include <headrace/buffers.hpp>
#include <map>

#include "backend/memory_registration.hpp"
#include "run/source_endpoint.hpp"
#include "run/team_shutdown.hpp"

namespace headrace::detail {

class BufferEndpoint final : public BuffersCore {
 public:
  BufferEndpoint(std::shared_ptr<RunMemory> run_memory, std::shared_ptr<SourceEndpoint> source,
                 std::shared_ptr<const MemoryRegistration> registration,
                 std::shared_ptr<RunState> run_state, u32 spins);

  void register_memory(std::span<std::byte> memory, std::shared_ptr<void> owner) override;
  std::span<std::byte> allocate(std::size_t bytes) override;
  int export_dma_buf(std::span<std::byte> memory) override;
  Status submit(const Buffer& buffer, Duration timeout) noexcept override;
  Reclaimed reclaim(Duration timeout) noexcept override;
  void count_lost(u64 count) noexcept override { source_->skip_lost(count); }
  void close() noexcept override { source_->close(); }

  std::size_t record_bytes() const override { return source_->record_bytes(); }
  bool lie_on_gpu() const override { return source_->source_spec().buffers == BufferPlace::gpu; }
  bool has(u32 count) const noexcept override;
  void fail(std::exception_ptr error) noexcept override { run_state_->fail(std::move(error)); }

  // Releases the user's memory at the stop. While a team may still read it, `RunMemory` keeps
  // it instead. That also keeps memory that has an owner while launches are queued behind
  // other work, since unpinning would wait for that work.
  void unregister(ShutdownResult shutdown);

 private:
  // A submitted buffer that the user has not reclaimed. The reclaiming thread and a notifier read
  // these.
  struct Loan {
    std::span<std::byte> memory;
    std::atomic<u64> until;  // the position after its last record
  };

  // Members are destroyed in reverse order, so the memory is unpinned before it is freed.
  struct HeldMemory {
    std::shared_ptr<void> owner;
    std::shared_ptr<void> pin;
  };

  // A copy that teams read in place of memory that they cannot use at its own address.
  struct Mirror {
    u64 bytes;
    u8* copy;
  };

  template <class Step>
  auto with_node_in_errors(Step step) const;
  void add_registered(std::span<std::byte> memory);
  bool is_registered(std::span<std::byte> memory) const;
  std::shared_ptr<void> pin_or_mirror(std::span<std::byte> memory);
  std::span<std::byte> readable_by_teams(std::span<std::byte> memory, u64 first, u64 limit) const;
  bool is_returned(u64 loan) const;
  bool is_over() const { return run_state_->halted || run_state_->owner_process.is_inherited(); }

  std::shared_ptr<RunMemory> run_memory_;
  std::shared_ptr<SourceEndpoint> source_;
  std::shared_ptr<const MemoryRegistration> registration_;
  std::shared_ptr<RunState> run_state_;
  u32 spins_;
  std::map<u64, u64> registered_;  // from each range's start to its end; none touch
  std::map<u8*, Mirror> mirrors_;  // by the start of the user's memory

  std::mutex mutex_;  // for the next two
  std::vector<HeldMemory> held_;
  bool unregistered_ = false;

  std::vector<Loan> loans_;  // used as a circular queue
  alignas(line_bytes) std::atomic<u64> lent_ = 0;
  std::atomic<bool> lending_ = false;
  alignas(line_bytes) std::atomic<u64> reclaimed_ = 0;
};

}  // namespace headrace::detail
