// `feed`: plays a file or a simulator into another process's shared-memory ring, or sends it there
// as packets.
#include <headrace/shm.h>

#include <headrace/feed.hpp>
#include <utility>

#include "base/settings.hpp"
#include "nodes/file_locks.hpp"
#include "nodes/file_playback.hpp"
#include "nodes/pacing.hpp"
#include "transport/udp/socket.hpp"

namespace headrace {
namespace detail {
namespace {

Dtype dtype_to_feed(const Format& format) {
  const std::optional<Dtype> dtype = dtype_of(format.element);
  if (dtype && !format.varies && format.size() <= max_samples) return *dtype;
  refuse("input", "has records of " + format.text() + "; give plain numbers of one `shape`");
}

// Writes the played records into the other process's ring. It throws once that run has gone.
class Producer {
 public:
  Producer(std::string name, const Format& format, const FeedOptions& options,
           const std::atomic<bool>& stopping)
      : name_(std::move(name)), bytes_(format.bytes()), options_(options), stopping_(stopping) {
    attach(std::string(name_of(dtype_to_feed(format))), format.shape.shape());
  }
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  // Closes the stream after an error too, as a truncated file does when a run reads it itself.
  ~Producer() {
    if (shm_ != nullptr && !options_.keep_open) headrace_shm_close(shm_);
    headrace_shm_detach(shm_);
  }

  Counters finish() {
    if (shm_ != nullptr && !options_.keep_open) {
      // A run may end by itself once it has had every record.
      const HeadraceStatus status = headrace_shm_close(shm_);
      if (status != headrace_ended) check(status);
    }
    return counters_;
  }

  Slot<std::byte> claim(Duration timeout) {
    constexpr Duration slice = std::chrono::milliseconds(10);
    for (void* slot = nullptr; !stopping_ && counters_.records < options_.records;
         timeout -= slice) {
      if (check(headrace_shm_claim(shm_, &slot, std::min(timeout, slice).count()))) {
        return {Status::ok, {static_cast<std::byte*>(slot), bytes_}};
      }
      if (timeout <= slice) return {Status::full, {}};
    }
    return {Status::ended, {}};
  }

  // The run numbers the records itself.
  void restore(u64 /*sequence*/, const Payload& payload) { flags_ = payload.flags; }

  Status publish(const Metadata& metadata) {
    const i64 timestamp = metadata.timestamp ? metadata.timestamp->time_since_epoch().count() : 0;
    check(headrace_shm_publish(shm_, metadata.tag, timestamp, flags_));
    ++counters_.records;
    return Status::ok;
  }

  void count_lost() {
    check(headrace_shm_count_lost(shm_, 1));
    ++counters_.records;
    ++counters_.lost;
  }

 private:
  void attach(const std::string& dtype, Shape shape) {
    const auto attempt = [&](Duration timeout) {
      return check(headrace_shm_attach_producer(&shm_, name_.c_str(), dtype.c_str(), shape.rows,
                                                shape.columns, timeout.count()));
    };
    if (attempt(Duration::zero())) return;
    if (options_.log) options_.log("waiting for a run at shm:" + name_);
    while (!stopping_ && !attempt(std::chrono::milliseconds(50))) {
    }
  }

  // False after a timeout.
  bool check(HeadraceStatus status) const {
    if (status == headrace_ok || status == headrace_timeout) return status == headrace_ok;
    if (status == headrace_invalid) throw InputError(headrace_shm_error());
    throw Error("shm:" + name_ + ", at record " + number_text(counters_.records) + ": " +
                (status == headrace_ended ? "the run has stopped" : headrace_shm_error()));
  }

  std::string name_;
  u64 bytes_;
  const FeedOptions& options_;
  const std::atomic<bool>& stopping_;
  HeadraceShm* shm_ = nullptr;
  u32 flags_ = 0;
  Counters counters_;
};

// Sends the played records as packets, and never waits for the run.
class PacketProducer {
 public:
  PacketProducer(const std::string& address, const Format& format, const FeedOptions& options,
                 const std::atomic<bool>& stopping)
      : sender_(open_sender(address, format, *options.packets)),
        record_(allocate_pages(format.bytes())),
        bytes_(format.bytes()),
        most_records_(options.records),
        stopping_(stopping) {}

  Counters finish() {
    sender_.finish();
    return counters_;
  }

  Slot<std::byte> claim(Duration /*timeout*/) {
    if (stopping_ || counters_.records >= most_records_) return {Status::ended, {}};
    return {Status::ok, {reinterpret_cast<std::byte*>(record_.get()), bytes_}};
  }

  // Packets carry no flags, so a record that is known to be incomplete is left out as lost.
  void restore(u64 /*sequence*/, const Payload& payload) {
    is_incomplete_ = (payload.flags & RecordFlag::incomplete) != 0;
  }

  Status publish(const Metadata& /*metadata*/) {
    if (is_incomplete_) {
      count_lost();
    } else {
      sender_.send(record_.get());
      ++counters_.records;
    }
    return Status::ok;
  }

  void count_lost() {
    sender_.skip();
    ++counters_.records;
    ++counters_.lost;
  }

 private:
  static udp::Sender open_sender(const std::string& text, const Format& format,
                                 const Settings& packets) {
    dtype_to_feed(format);
    udp::Address address;
    try {
      parse(text, {}, address);
    } catch (const Unparsable& fault) {
      refuse("udp", in_quotes(text) + " " + fault.remedy);
    }
    udp::require_port(address, "udp");
    const auto layout = bind<udp::PacketLayout>({"udp", "feed", packets});
    return {"udp", address, layout.for_records(format.bytes(), "udp")};
  }

  udp::Sender sender_;
  Memory record_;
  u64 bytes_;
  u64 most_records_;
  const std::atomic<bool>& stopping_;
  bool is_incomplete_ = false;
  Counters counters_;
};

// Gives a simulator the interface of a `FilePlayback`.
class Simulation {
 public:
  explicit Simulation(const Simulator& simulator)
      : simulator_(simulator),
        format_{element_of(simulator.dtype), {{simulator.shape.rows, simulator.shape.columns}}} {}

  const Format& format() const { return format_; }

  std::optional<RecordedHead> read(u8* values) {
    simulator_.fill(count_, {reinterpret_cast<std::byte*>(values), format_.bytes()});
    return RecordedHead{.sequence = count_++};
  }

 private:
  const Simulator& simulator_;
  Format format_;
  u64 count_ = 0;
};

template <class End>
Counters feed_simulation(const std::string& name, const Settings& input, const FeedOptions& options,
                         const std::atomic<bool>& stopping) {
  const Graph::Vertex vertex{"input", "the simulator", input};
  Binder binder(vertex);
  Duration period{};
  binder(period, {"period"});
  binder.finish();
  Simulation simulation(*options.simulator);
  End producer(name, simulation.format(), options, stopping);
  play(simulation, period, false, producer, stopping);
  return producer.finish();
}

template <class End>
Counters feed_file(const std::string& name, const Settings& input, const FeedOptions& options,
                   const std::atomic<bool>& stopping) {
  const auto log_note = [&](const std::string& note) {
    if (options.log && !note.empty()) options.log("input: " + note);
  };
  const auto file = bind<FileSource>({"input", "file", input});
  if (file.full_scale.value != 0) {
    refuse("input", "a producer cannot tell its `full_scale`; give it to the run instead");
  }
  const ReadLock lock("input", file.path);
  FilePlayback playback("input", file, {.stopping = &stopping});
  log_note(playback.opening_note());
  End producer(name, playback.format(), options, stopping);
  playback.begin(stopping);
  play(playback, file.period, playback.has_timestamps() && !file.unpaced, producer, stopping);
  log_note(playback.closing_note());
  return producer.finish();
}

}  // namespace
}  // namespace detail

Counters feed(const std::string& name, const Settings& input, const FeedOptions& options,
              const std::atomic<bool>& stopping) {
  using namespace detail;
  const auto to_shm = options.simulator ? feed_simulation<Producer> : feed_file<Producer>;
  const auto to_udp =
      options.simulator ? feed_simulation<PacketProducer> : feed_file<PacketProducer>;
  return (options.packets ? to_udp : to_shm)(name, input, options, stopping);
}

}  // namespace headrace
