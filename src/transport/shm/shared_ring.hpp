// The run's side of a ring in shared memory. Its words are listed in client/layout.h.
#pragma once

#include <headrace/status.hpp>
#include <span>
#include <string>

#include "base/input_file.hpp"
#include "base/record_type.hpp"
#include "transport/shm/client/layout.h"

namespace headrace::detail {

// A peer may write any of the shared memory at any time, so the geometry is kept in this object.
class SharedRing {
 public:
  static constexpr u64 alignment = 128;

  // How a consumer takes results.
  struct ConsumerOptions {
    Duration deadline = forever;
    bool keeps_latest = false;  // the ring then has four slots, each for the largest result
    std::span<const u8> park = {};
    u64 first_sequence = 0;
  };

  // Touches every page, so none faults later. A `depth` of 0 picks the default. Throws `InputError`
  // or `Error`.
  SharedRing(const std::string& node, const Format& format, u32 depth,
             const ConsumerOptions& consumer);

  u32 depth() const { return reply_.depth; }
  int memory() const { return file_.number(); }
  // Keeps the mapping alive for as long as it is held.
  std::shared_ptr<void> owner() const { return start_; }
  ShmWords& words() const { return *reinterpret_cast<ShmWords*>(start_.get()); }
  ShmHead& head(u64 record) const {
    return reinterpret_cast<ShmHead*>(&words() + 1)[record % depth()];
  }
  ShmReceipt& receipt(u64 count) const {
    return reinterpret_cast<ShmReceipt*>(&head(0) + depth())[count % depth()];
  }
  std::span<std::byte> values() const {
    return {start_.get() + reply_.values_at, reply_.values_bytes};
  }
  std::span<std::byte> slot(u64 record) const {
    return values().subspan(record % depth() * reply_.slot_bytes, reply_.slot_bytes);
  }

  // Invalidates the last peer's ticket, which is its right to use the ring.
  void revoke();
  // Revokes that ticket, and returns the reply for a new peer that starts at record `position`.
  const ShmReply& invite(u64 position);

 private:
  ShmReply reply_;
  Descriptor file_;
  std::shared_ptr<std::byte> start_;
};

}  // namespace headrace::detail
