// Registers the user's memory, and lends its buffers to the run and takes them back.
#include "run/buffer_endpoint.hpp"

#include <algorithm>
#include <headrace/detail/platform/host_intrinsics.hpp>
#include <utility>

#include "base/deadline_wait.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_allocation = u64{1} << 40;
// More buffers than any user's pool has, so that a `submit` never waits for its own thread to
// reclaim.
constexpr u32 min_loans = 1 << 16;

u8* start_of(std::span<std::byte> memory) { return reinterpret_cast<u8*>(memory.data()); }

// Whether all the records lie within the buffer's memory.
bool fits(const Buffer& buffer, u64 stride, u64 record_bytes) {
  u64 left = buffer.memory.size();
  for (const u64 bytes : {buffer.offset, buffer.record_header, record_bytes}) {
    if (bytes > left) return false;
    left -= bytes;
  }
  return buffer.records - 1 <= left / stride;
}

}  // namespace

BufferEndpoint::BufferEndpoint(std::shared_ptr<RunMemory> run_memory,
                               std::shared_ptr<SourceEndpoint> source,
                               std::shared_ptr<const MemoryRegistration> registration,
                               std::shared_ptr<RunState> run_state, u32 spins)
    : run_memory_(std::move(run_memory)),
      source_(std::move(source)),
      registration_(std::move(registration)),
      run_state_(std::move(run_state)),
      spins_(spins),
      loans_(std::max(source_->depth(), min_loans)) {}

template <class Step>
auto BufferEndpoint::with_node_in_errors(Step step) const {
  try {
    return step();
  } catch (const InputError& error) {
    refuse(source_->source_spec().node, error.what());
  } catch (const Error& error) {
    throw Error(source_->source_spec().node + ": " + error.what());
  }
}

void BufferEndpoint::register_memory(std::span<std::byte> memory, std::shared_ptr<void> owner) {
  with_node_in_errors([&] {
    if (memory.empty()) throw InputError("cannot register no memory; give its size");
    const std::scoped_lock lock(mutex_);
    if (unregistered_) return;
    HeldMemory held{std::move(owner), is_registered(memory) ? nullptr : pin_or_mirror(memory)};
    // Memory with no owner and no new pin adds no entry, however often it is registered.
    if (held.owner || held.pin) held_.push_back(std::move(held));
    add_registered(memory);
  });
}

// A slot's head holds one address for all readers, and some may be on the CPU. So memory that the
// GPU sees at another address is mirrored.
std::shared_ptr<void> BufferEndpoint::pin_or_mirror(std::span<std::byte> memory) try {
  return registration_->register_range(start_of(memory), memory.size());
} catch (const AddressMismatch&) {
  const Memory copy = registration_->allocate(memory.size());
  run_memory_->keep(copy);
  const auto covers = [&](const auto& other) {
    return other.first >= start_of(memory) &&
           other.first + other.second.bytes <= start_of(memory) + memory.size();
  };
  std::erase_if(mirrors_, covers);
  mirrors_[start_of(memory)] = {memory.size(), copy.get()};
  return {};
}

// The memory itself, or its mirror with the bytes from `first` up to `limit` copied in. Empty if it
// runs past a mirror's end.
std::span<std::byte> BufferEndpoint::readable_by_teams(std::span<std::byte> memory, u64 first,
                                                       u64 limit) const {
  const auto next = mirrors_.upper_bound(start_of(memory));
  if (next == mirrors_.begin()) return memory;
  const auto& [start, mirror] = *std::prev(next);
  const u64 at = start_of(memory) - start;
  if (at >= mirror.bytes) return memory;
  if (at + limit > mirror.bytes) return {};
  copy_streamed(mirror.copy + at + first, start_of(memory) + first, limit - first);
  fence_streamed_copies();
  return {reinterpret_cast<std::byte*>(mirror.copy + at), limit};
}

std::span<std::byte> BufferEndpoint::allocate(std::size_t bytes) {
  return with_node_in_errors([&] {
    if (bytes == 0 || bytes > max_allocation) {
      throw InputError("cannot allocate " + number_text(bytes) + " bytes; give 1 to 2^40");
    }
    const Memory memory = registration_->allocate(bytes);
    run_memory_->keep(memory);
    run_memory_->keep(registration_->register_range(memory.get(), bytes));
    const std::span all(reinterpret_cast<std::byte*>(memory.get()), bytes);
    add_registered(all);
    return all;
  });
}

int BufferEndpoint::export_dma_buf(std::span<std::byte> memory) {
  return with_node_in_errors([&] {
    if (!is_registered(memory)) throw InputError("this memory is not registered; do that first");
    return registration_->export_dma_buf(start_of(memory), memory.size());
  });
}

void BufferEndpoint::unregister(ShutdownResult shutdown) {
  const std::scoped_lock lock(mutex_);
  unregistered_ = true;
  for (; !held_.empty(); held_.pop_back()) {
    const HeldMemory& held = held_.back();
    if (shutdown == ShutdownResult::all_exited ||
        (shutdown == ShutdownResult::launches_queued && !held.owner))
      continue;
    if (!held.owner) registration_->stop_sharing(held.pin);
    run_memory_->keep(std::make_shared<HeldMemory>(held));
  }
}

void BufferEndpoint::add_registered(std::span<std::byte> memory) {
  u64 start = reinterpret_cast<u64>(memory.data());
  u64 end = start + memory.size();
  for (auto next = registered_.upper_bound(end);
       next != registered_.begin() && std::prev(next)->second >= start;) {
    start = std::min(start, std::prev(next)->first);
    end = std::max(end, std::prev(next)->second);
    next = registered_.erase(std::prev(next));
  }
  registered_[start] = end;
}

bool BufferEndpoint::is_registered(std::span<std::byte> memory) const {
  const auto start = reinterpret_cast<u64>(memory.data());
  const auto next = registered_.upper_bound(start);
  return next != registered_.begin() && start + memory.size() <= std::prev(next)->second;
}

Status BufferEndpoint::submit(const Buffer& buffer, Duration timeout) noexcept {
  if (const Status status = source_->stream_status(); status != Status::ok) return status;
  const u64 stride = buffer.stride != 0 ? buffer.stride : buffer.record_header + record_bytes();
  if (buffer.records == 0 || buffer.records > source_->depth() || !is_registered(buffer.memory) ||
      !fits(buffer, stride, record_bytes()) ||
      (!buffer.each.empty() && buffer.each.size() != buffer.records)) {
    return Status::invalid;
  }
  Buffer lent = buffer;
  const u64 first = buffer.offset + buffer.record_header;
  lent.memory = readable_by_teams(buffer.memory, first,
                                  first + (buffer.records - 1) * stride + record_bytes());
  if (lent.memory.empty()) return Status::invalid;
  try {
    registration_->flush();
  } catch (...) {
    fail(std::current_exception());
  }
  const u64 loan = lent_.load(std::memory_order_relaxed);  // only this thread writes it
  for (DeadlineWait wait(timeout, spins_);;) {
    // A reclaiming thread that finds the stream closed must not miss this loan.
    lending_ = true;
    Status status = source_->stream_status();
    if (status == Status::ok) {
      status = loan - reclaimed_ < loans_.size() ? source_->lend(lent, stride) : Status::full;
    }
    if (status == Status::ok) {
      loans_[loan % loans_.size()].memory = buffer.memory;
      loans_[loan % loans_.size()].until = source_->produced();
      lent_ = loan + 1;
    }
    lending_ = false;
    if (status != Status::full || !wait.pause()) return status;
  }
}

// After the stop every buffer is returned, since no record that a team still reads is answered.
// Before it, even a failed run answers records, so a buffer waits until the readers release it.
bool BufferEndpoint::is_returned(u64 loan) const {
  return loan < lent_ && (is_over() || loans_[loan % loans_.size()].until <= source_->released());
}

Reclaimed BufferEndpoint::reclaim(Duration timeout) noexcept {
  const u64 loan = reclaimed_.load(std::memory_order_relaxed);  // only this thread writes it
  for (DeadlineWait wait(timeout, spins_); !is_returned(loan);) {
    const Status status = source_->stream_status();
    if (status != Status::ok && !lending_ && loan == lent_) return {status, {}};
    if (run_state_->failed && !is_returned(loan)) return {Status::failed, {}};
    if (!wait.pause()) return {Status::empty, {}};
  }
  const std::span memory = loans_[loan % loans_.size()].memory;
  reclaimed_ = loan + 1;
  return {Status::ok, memory};
}

bool BufferEndpoint::has(u32 count) const noexcept {
  const bool no_more = source_->stream_status() != Status::ok;
  const u64 first = reclaimed_;
  const u64 wanted = std::min<u64>(count, no_more ? lent_ - first : loans_.size());
  return wanted == 0 || run_state_->failed || is_returned(first + wanted - 1);
}

}  // namespace headrace::detail
