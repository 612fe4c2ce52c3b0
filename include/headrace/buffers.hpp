// Zero-copy input: lends a run the memory that a driver has already put records in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <headrace/writer.hpp>
#include <memory>
#include <span>
#include <utility>

namespace headrace {

// Records that lie in a driver's memory, at any alignment. Distances are in bytes.
struct Buffer {
  std::span<std::byte> memory;
  std::uint32_t records = 1;
  std::size_t offset = 0;         // before the first record
  std::size_t record_header = 0;  // before each record's samples
  std::size_t stride = 0;         // from one record to the next; by default there is no gap
  // For all its records, except that their timestamps lie `period` apart.
  Metadata metadata = {};
  Duration period{};
  // In place of those two: one for each record.
  std::span<const Metadata> each = {};
};

// A buffer's memory, which the run has finished reading.
struct Reclaimed {
  Status status;
  std::span<std::byte> memory;

  explicit operator bool() const { return status == Status::ok; }
};

namespace detail {

class BuffersCore : public Watchable {
 public:
  virtual void register_memory(std::span<std::byte> memory, std::shared_ptr<void> owner) = 0;
  virtual std::span<std::byte> allocate(std::size_t bytes) = 0;
  virtual int export_dma_buf(std::span<std::byte> memory) = 0;
  virtual Status submit(const Buffer& buffer, Duration timeout) noexcept = 0;
  virtual Reclaimed reclaim(Duration timeout) noexcept = 0;
  virtual void count_lost(std::uint64_t count) noexcept = 0;
  virtual void close() noexcept = 0;

  virtual std::size_t record_bytes() const = 0;
  virtual bool lie_on_gpu() const = 0;
};

}  // namespace detail

// Lends a run the memory that records already lie in. It is for an input whose `buffers` are `host`
// or `gpu`. One thread at a time reclaims, and one at a time makes the other calls.
class Buffers {
 public:
  explicit Buffers(std::shared_ptr<detail::BuffersCore> core) : core_(std::move(core)) {}

  // These three set up, and throw `InputError` or `Error`. Registered memory must last until the
  // run has stopped; the run keeps `owner` until then.
  void register_memory(std::span<std::byte> memory, std::shared_ptr<void> owner = {}) const {
    core_->register_memory(memory, std::move(owner));
  }
  // Registered, and aligned to a page. It lasts as long as the run or any of its ends.
  std::span<std::byte> allocate(std::size_t bytes) const { return core_->allocate(bytes); }
  // A dma-buf descriptor of GPU memory, for a board's driver. The caller closes it.
  int export_dma_buf(std::span<std::byte> memory) const { return core_->export_dma_buf(memory); }

  // Publishes all of the buffer's records, or none. They must not change until it is reclaimed.
  [[nodiscard]] Status submit(const Buffer& buffer, Duration timeout = forever) const {
    return core_->submit(buffer, timeout);
  }
  // The oldest buffer, once it may be reused. `Status::ended` follows the last of a closed stream.
  [[nodiscard]] Reclaimed reclaim(Duration timeout = forever) const {
    return core_->reclaim(timeout);
  }
  // Fires once that many buffers can be reclaimed.
  Notifier notify(NotifyOptions options = {}) const { return {core_, std::move(options)}; }

  // As a `Writer`'s.
  void count_lost(std::uint64_t count = 1) const { core_->count_lost(count); }
  void close() const { core_->close(); }
  bool operator==(const Buffers&) const = default;

 private:
  friend class ByteRing;
  std::shared_ptr<detail::BuffersCore> core_;
};

// For a driver that fills one large ring and counts the bytes. It takes over the submitting and the
// reclaiming of its `Buffers`. For one thread at a time.
class ByteRing {
 public:
  // `memory` is registered. `record_header` and `stride` are as in a `Buffer`. Throws `InputError`.
  ByteRing(const Buffers& buffers, std::span<std::byte> memory, std::size_t record_header = 0,
           std::size_t stride = 0);

  // Publishes the records that are whole once `written` bytes have come in all. After
  // `Status::full`, a later call goes on from where this one stopped.
  [[nodiscard]] Status submit(std::uint64_t written, const Metadata& metadata = {},
                              Duration timeout = forever);
  // How many bytes in all the driver may have back.
  std::uint64_t released();

 private:
  std::uint64_t reclaim();

  std::shared_ptr<detail::BuffersCore> core_;
  std::span<std::byte> memory_;
  std::span<std::byte> spare_;  // for the record that the ring's end cuts in two
  std::size_t record_header_;
  std::size_t stride_;
  std::uint64_t submitted_ = 0;
  std::uint64_t released_ = 0;
};

}  // namespace headrace
