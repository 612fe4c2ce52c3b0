// Implements `Resident`: a user's kernel's memory, and the host's ends of its channels and
// doorbells.
#include <cstring>
#include <deque>
#include <headrace/resident.hpp>

#include "backend/cpu/executor.hpp"
#include "base/deadline_wait.hpp"
#include "resident/kernel_launch.hpp"
#include "ring/record_writer.hpp"

namespace headrace {
namespace detail {

// The host's end of a channel or doorbell. It reads unless it has a `writer`.
class HostEnd {
 public:
  std::optional<RecordWriter> writer;
  ReaderState reader_state{};
};

}  // namespace detail

using namespace detail;

struct Resident::Core {
  explicit Core(Executors opened)
      : executors(std::move(opened)), team_memory(executors.team_memories().back()) {}
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;
  ~Core() {
    if (launch) launch->halt(stop_grace);
  }

  // `Status::ok` once `ready()` holds, even if the kernel has ended by then.
  template <class Ready>
  Status await(Duration timeout, Status on_timeout, Ready ready) const {
    u32 polls = 0;
    for (DeadlineWait deadline_wait(timeout, spins); !ready();) {
      const bool has_time = deadline_wait.pause();
      if (has_time && ++polls % 64 != 0) continue;
      const Status status = current_status();
      if (status != Status::ok) return ready() ? Status::ok : status;
      if (!has_time) return on_timeout;
    }
    return Status::ok;
  }

  // `Status::ok` before a launch too, since values that are sent then wait for the kernel.
  Status current_status() const {
    const std::scoped_lock lock(mutex);
    if (launch) return launch->current_status();
    return launch_failed ? Status::failed : Status::ok;
  }

  std::shared_ptr<KernelLaunch> current() const {
    const std::scoped_lock lock(mutex);
    return launch;
  }

  void set_current(std::shared_ptr<KernelLaunch> next, bool failed) {
    const std::scoped_lock lock(mutex);
    launch.swap(next);
    launch_failed = failed;
  }

  // Skips every doorbell's unanswered rings. After a stop, some blocks may have received a ring and
  // others not.
  void discard_doorbell_rings() const {
    for (const ChannelRing& bell : doorbells) {
      const u64 rung = bell.host->writer->position();
      if (bell.host->writer->released() == rung) continue;
      const Cursor at{rung, u32(rung % bell.ring.depth), u32(rung / bell.ring.depth)};
      const std::vector<ChannelEndState> end_states(bell.ring.readers, {at, 0, 0});
      team_memory->write(bell.readers, end_states.data(), end_states.size() * sizeof end_states[0]);
      for (u32 i = 0; i < bell.ring.readers; ++i) store_release(&bell.ring.released[i].value, rung);
    }
  }

  Executors executors;
  std::shared_ptr<const TeamMemory> team_memory;
  // A kernel that is still at work keeps these.
  std::shared_ptr<std::vector<Memory>> memory = std::make_shared<std::vector<Memory>>();
  std::deque<HostEnd> ends;
  std::vector<ChannelRing> doorbells;
  LaunchMemory launch_memory;
  std::atomic<u32> spins = 0;
  mutable std::mutex mutex;  // guards the next two
  std::shared_ptr<KernelLaunch> launch;
  bool launch_failed = false;  // the last launch could not start
};

Resident::Resident(const ResidentOptions& options)
    : core_(make_for_this_process<Core>(open_executors(
          {.backend = options.backend, .lease = options.lease, .device = options.device}, false))) {
}

Backend Resident::backend() const { return core_->executors.main().kind(); }
u32 Resident::processors() const { return core_->executors.main().processors(); }

void* Resident::allocate_bytes(std::size_t count, std::size_t size, bool shared) {
  if (count > (u64{1} << 40) / size) {
    throw InputError("cannot allocate " + std::to_string(count) +
                     " values; give at most 2^40 bytes");
  }
  const u64 bytes = std::max<u64>(count * size, 1);
  Memory memory =
      shared ? core_->executors.main().allocate_host(bytes) : core_->team_memory->allocate(bytes);
  return core_->memory->emplace_back(std::move(memory)).get();
}

void Resident::copy(void* to, const void* from, std::size_t bytes, bool to_grid) const {
  if (bytes == 0) return;
  to_grid ? core_->team_memory->write(to, from, bytes) : core_->team_memory->read(to, from, bytes);
}

ChannelRing Resident::open(Direction direction, u32 bytes, u32 depth, u32 readers) {
  constexpr u64 max_slots = 1 << 22;
  if (depth == 0 || readers == 0 || u64{depth} * readers > max_slots) {
    throw InputError("a depth of " + std::to_string(depth) + " for " + std::to_string(readers) +
                     " blocks is out of range; their product is 1 to " + std::to_string(max_slots));
  }
  const bool on_gpu = backend() != Backend::cpu;
  const bool host_writes = direction == Direction::to_grid;
  const bool host_reads = direction == Direction::to_host;
  const RingSpec spec{.mode = {RingKind::channel},
                      .depth = depth,
                      .size = 1,
                      .element_bytes = bytes,
                      .readers = {{readers, readers, on_gpu && host_writes, true}}};
  BumpAllocator measure;
  const u64 ring_bytes = RingLayout(spec, measure, measure).bytes();
  BumpAllocator allocator(
      Memory(Memory(), static_cast<u8*>(allocate_bytes(ring_bytes, 1, host_writes || host_reads))));
  ChannelRing channel_ring{RingLayout(spec, allocator, allocator).reader(0), nullptr, nullptr,
                           nullptr};
  if (!host_reads) channel_ring.readers = allocate<ChannelEndState>(readers);
  if (!host_writes) channel_ring.writer = allocate<ChannelEndState>(1);
  channel_ring.ring.mode.is_remote = host_reads;
  if (host_reads || host_writes) channel_ring.host = &core_->ends.emplace_back();
  if (host_writes)
    channel_ring.host->writer.emplace(spec, channel_ring.ring, 0, std::vector<u64>(readers));
  return channel_ring;
}

std::shared_ptr<KernelLaunch> Resident::start(Program program) {
  Core& core = *core_;
  if (const std::shared_ptr<KernelLaunch> last = core.current()) {
    if (last->current_status() == Status::ok || !last->halt(default_stop_timeout)) {
      throw InputError("the last kernel is still running; wait for it, or stop it");
    }
    core.discard_doorbell_rings();
  }
  core.set_current(nullptr, false);
  core.spins = spins_among(backend() == Backend::cpu ? program.blocks.count() + 1 : 1);
  try {
    core.set_current(
        std::make_shared<KernelLaunch>(core.executors.main(), *core.team_memory, std::move(program),
                                       core.launch_memory, core.memory),
        false);
  } catch (...) {
    core.set_current(nullptr, true);
    throw;
  }
  return core.current();
}

Doorbell Resident::doorbell(u32 blocks, u32 depth) {
  return {core_->doorbells.emplace_back(open(Direction::to_grid, sizeof(u64), depth, blocks))};
}

Status Resident::put(const ChannelRing& channel_ring, const void* value,
                     Duration timeout) const noexcept {
  if (channel_ring.host == nullptr || !channel_ring.host->writer) return Status::invalid;
  RecordWriter& writer = *channel_ring.host->writer;
  Status status = core_->current_status();
  if (status == Status::ok)
    status = core_->await(timeout, Status::full, [&] { return writer.has_room(); });
  if (status == Status::ok) writer.publish_channel_value(value);
  return status;
}

Status Resident::wait_for_answers(const Doorbell& bell, Duration timeout, u32 unanswered) const {
  if (bell.channel_ring.host == nullptr) return Status::invalid;
  const RecordWriter& writer = *bell.channel_ring.host->writer;
  const Status status = core_->await(
      timeout, Status::empty, [&] { return writer.released() + unanswered >= writer.position(); });
  // The threads that outlive an abort still answer.
  return core_->current_status() == Status::failed ? Status::failed : status;
}

Status Resident::take(const ChannelRing& channel_ring, void* value,
                      Duration timeout) const noexcept {
  if (channel_ring.host == nullptr || channel_ring.host->writer) return Status::invalid;
  alignas(u64) u8 message[max_value_bytes + message_slack];
  const RingReader ring_reader(channel_ring.ring, {detail::RingKind::channel},
                               channel_ring.host->reader_state);
  const Status status =
      core_->await(timeout, Status::empty, [&] { return ring_reader.poll(Solo{}, 0, message); });
  if (status != Status::ok) return status;
  std::memcpy(value, message, channel_ring.ring.element_bytes);
  ring_reader.release(Solo{}, 0, 1);
  return status;
}

bool Resident::wait(Duration timeout) const {
  const std::shared_ptr<KernelLaunch> launch = core_->current();
  return !launch || launch->wait(timeout);
}

void Resident::stop(Duration timeout) const {
  if (const std::shared_ptr<KernelLaunch> launch = core_->current()) launch->stop(timeout);
}

u64 Resident::leases() const {
  const std::shared_ptr<KernelLaunch> launch = core_->current();
  return launch ? launch->leases() : 0;
}

}  // namespace headrace
