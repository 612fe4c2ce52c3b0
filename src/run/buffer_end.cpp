#include "run/buffer_end.hpp"

#include <algorithm>
#include <headrace/detail/platform/host_intrinsics.hpp>
#include <utility>

#include "base/deadline_wait.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

constexpr u64 max_allocation = u64{1} << 40;
// More than any pool has, so that a `submit` never waits for its own thread to reclaim.
constexpr u32 least_loans = 1 << 16;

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

BufferEnd::BufferEnd(std::shared_ptr<PlanLayout> layout, std::shared_ptr<SourceEnd> source,
                     std::shared_ptr<const MemoryRegistration> registration,
                     std::shared_ptr<RunState> run_state, u32 spins)
    : layout_(std::move(layout)),
      source_(std::move(source)),
      registration_(std::move(registration)),
      run_state_(std::move(run_state)),
      spins_(spins),
      loans_(std::max(source_->depth(), least_loans)) {}

template <class Step>
auto BufferEnd::naming_the_node(Step step) const {
  try {
    return step();
  } catch (const InputError& error) {
    refuse(source_->source_spec().node, error.what());
  } catch (const Error& error) {
    throw Error(source_->source_spec().node + ": " + error.what());
  }
}

void BufferEnd::register_memory(std::span<std::byte> memory, std::shared_ptr<void> owner) {
  naming_the_node([&] {
    if (memory.empty()) throw InputError("cannot register no memory; give its size");
    const std::scoped_lock lock(mutex_);
    if (unregistered_) return;
    Hold hold{std::move(owner), is_registered(memory) ? nullptr : admit(memory)};
    // Memory that needs no keeping leaves nothing behind, however often it is registered.
    if (hold.owner || hold.pin) holds_.push_back(std::move(hold));
    note(memory);
  });
}

// A head has one address for all readers, and some may be on the CPU. So the GPU's cannot serve.
std::shared_ptr<void> BufferEnd::admit(std::span<std::byte> memory) try {
  return registration_->admit(start_of(memory), memory.size());
} catch (const OutOfReach&) {
  const Memory copy = registration_->allocate(memory.size());
  layout_->keep(copy);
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
std::span<std::byte> BufferEnd::within_reach(std::span<std::byte> memory, u64 first,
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

std::span<std::byte> BufferEnd::allocate(std::size_t bytes) {
  return naming_the_node([&] {
    if (bytes == 0 || bytes > max_allocation) {
      throw InputError("cannot allocate " + number_text(bytes) + " bytes; give 1 to 2^40");
    }
    const Memory memory = registration_->allocate(bytes);
    layout_->keep(memory);
    layout_->keep(registration_->admit(memory.get(), bytes));
    const std::span all(reinterpret_cast<std::byte*>(memory.get()), bytes);
    note(all);
    return all;
  });
}

int BufferEnd::export_dma_buf(std::span<std::byte> memory) {
  return naming_the_node([&] {
    if (!is_registered(memory)) throw InputError("this memory is not registered; do that first");
    return registration_->export_dma_buf(start_of(memory), memory.size());
  });
}

void BufferEnd::unregister(Halt halt) {
  const std::scoped_lock lock(mutex_);
  unregistered_ = true;
  for (; !holds_.empty(); holds_.pop_back()) {
    const Hold& hold = holds_.back();
    if (halt == Halt::left || (halt == Halt::queued && !hold.owner)) continue;
    if (!hold.owner) registration_->retire(hold.pin);
    layout_->keep(std::make_shared<Hold>(hold));
  }
}

void BufferEnd::note(std::span<std::byte> memory) {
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

bool BufferEnd::is_registered(std::span<std::byte> memory) const {
  const auto start = reinterpret_cast<u64>(memory.data());
  const auto next = registered_.upper_bound(start);
  return next != registered_.begin() && start + memory.size() <= std::prev(next)->second;
}

Status BufferEnd::submit(const Buffer& buffer, Duration timeout) noexcept {
  if (const Status status = source_->standing(); status != Status::ok) return status;
  const u64 stride = buffer.stride != 0 ? buffer.stride : buffer.record_header + record_bytes();
  if (buffer.records == 0 || buffer.records > source_->depth() || !is_registered(buffer.memory) ||
      !fits(buffer, stride, record_bytes()) ||
      (!buffer.each.empty() && buffer.each.size() != buffer.records)) {
    return Status::invalid;
  }
  Buffer lent = buffer;
  const u64 first = buffer.offset + buffer.record_header;
  lent.memory =
      within_reach(buffer.memory, first, first + (buffer.records - 1) * stride + record_bytes());
  if (lent.memory.empty()) return Status::invalid;
  try {
    registration_->flush();
  } catch (...) {
    fail(std::current_exception());
  }
  const u64 loan = lent_.load(std::memory_order_relaxed);  // this thread's own
  for (DeadlineWait patience(timeout, spins_);;) {
    // A reclaiming thread that finds the stream closed must not miss this loan.
    lending_ = true;
    Status status = source_->standing();
    if (status == Status::ok) {
      status = loan - reclaimed_ < loans_.size() ? source_->lend(lent, stride) : Status::full;
    }
    if (status == Status::ok) {
      loans_[loan % loans_.size()].memory = buffer.memory;
      loans_[loan % loans_.size()].until = source_->produced();
      lent_ = loan + 1;
    }
    lending_ = false;
    if (status != Status::full || !patience.pause()) return status;
  }
}

// After the stop, nothing that a team still reads is answered. Until then, even a failed run's are.
bool BufferEnd::is_back(u64 loan) const {
  return loan < lent_ && (is_over() || loans_[loan % loans_.size()].until <= source_->released());
}

Reclaimed BufferEnd::reclaim(Duration timeout) noexcept {
  const u64 loan = reclaimed_.load(std::memory_order_relaxed);  // this thread's own
  for (DeadlineWait patience(timeout, spins_); !is_back(loan);) {
    const Status status = source_->standing();
    if (status != Status::ok && !lending_ && loan == lent_) return {status, {}};
    if (run_state_->failed && !is_back(loan)) return {Status::failed, {}};
    if (!patience.pause()) return {Status::empty, {}};
  }
  const std::span memory = loans_[loan % loans_.size()].memory;
  reclaimed_ = loan + 1;
  return {Status::ok, memory};
}

bool BufferEnd::has(u32 count) const noexcept {
  const bool no_more = source_->standing() != Status::ok;
  const u64 first = reclaimed_;
  const u64 wanted = std::min<u64>(count, no_more ? lent_ - first : loans_.size());
  return wanted == 0 || run_state_->failed || is_back(first + wanted - 1);
}

}  // namespace headrace::detail
