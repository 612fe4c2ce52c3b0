// `Writer`: how a program puts records into a run.
#pragma once

#include <cstddef>
#include <cstdint>
#include <headrace/detail/stage/record.hpp>
#include <headrace/notifier.hpp>
#include <headrace/status.hpp>
#include <memory>
#include <optional>
#include <span>
#include <utility>

namespace headrace {

// What may be sent along with a record.
struct Metadata {
  std::uint64_t tag = 0;
  // Where the record's latency counts from. By default, the moment it is published.
  std::optional<Clock::time_point> timestamp = {};
  // This record's own ranges, up to the input's `max_ranges`. By default, the stage's.
  std::span<const Range> ranges = {};
  // Bits that its results carry: `RecordFlag::incomplete`, `has_nan`, `saturated` or `partial`, or
  // any of bits 8 to 23.
  std::uint32_t flags = 0;
};

// A place in the ring. It still holds an older record.
template <class T>
struct Slot {
  Status status;
  std::span<T> samples;

  explicit operator bool() const { return status == Status::ok; }
};

namespace detail {

class WriterCore : public Watchable {
 public:
  virtual Slot<std::byte> claim(Duration timeout) noexcept = 0;
  virtual Status publish(const Metadata& metadata) noexcept = 0;
  virtual Status publish_strip(std::size_t bytes) noexcept = 0;
  virtual Status push(std::span<const std::byte> record, const Metadata& metadata,
                      Duration timeout) noexcept = 0;
  virtual void count_lost() noexcept = 0;
  virtual void close() noexcept = 0;
};

}  // namespace detail

// Puts records into a run. One thread at a time uses an input's writers. A writer may outlive its
// run, and then answers `Status::ended`.
template <class T>
class Writer {
 public:
  explicit Writer(std::shared_ptr<detail::WriterCore> core) : core_(std::move(core)) {}

  // The next slot, to be filled in place. It is the same one until `publish`. A timeout of zero
  // never waits.
  [[nodiscard]] Slot<T> claim(Duration timeout = forever) const {
    const Slot<std::byte> slot = core_->claim(timeout);
    return {slot.status,
            {reinterpret_cast<T*>(slot.samples.data()), slot.samples.size() / sizeof(T)}};
  }

  // Hands the claimed slot over. After `Status::invalid` it is still claimed.
  [[nodiscard]] Status publish(const Metadata& metadata = {}) const {
    return core_->publish(metadata);
  }

  // Says that the claimed slot's first `samples` are final, so that work on them can begin while
  // the rest arrives. `publish` or `count_lost` ends the record.
  [[nodiscard]] Status publish_strip(std::size_t samples) const {
    return core_->publish_strip(samples > SIZE_MAX / sizeof(T) ? SIZE_MAX : samples * sizeof(T));
  }

  // Claims, copies what the stage reads, and publishes.
  [[nodiscard]] Status push(std::span<const T> record, const Metadata& metadata = {},
                            Duration timeout = forever) const {
    return core_->push(std::as_bytes(record), metadata, timeout);
  }

  // For a source that cannot wait: gives up one record. It uses up a sequence number, counts as
  // lost, and flags the next result. After `publish_strip` it is that record, and the claim ends.
  void count_lost() const { core_->count_lost(); }

  // Fires once that many slots are free.
  Notifier notify(NotifyOptions options = {}) const { return {core_, std::move(options)}; }

  // Ends the stream. The reader gets the remaining results, then `Status::ended`.
  void close() const { core_->close(); }

  // Whether both are ends of one stream.
  bool operator==(const Writer&) const = default;

 private:
  std::shared_ptr<detail::WriterCore> core_;
};

}  // namespace headrace
