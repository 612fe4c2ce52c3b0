// The run's side of a ring in shared memory. transport/shm/client/layout.h has the table of its
// words.
#pragma once

#include <headrace/status.hpp>
#include <span>
#include <string>

#include "base/input_file.hpp"
#include "base/record_type.hpp"
#include "transport/shm/client/layout.h"

namespace headrace::detail {

// A peer may write any of the memory at any time, so the geometry is kept here.
class SharedRing {
 public:
  static constexpr u64 alignment = 128;

  // How a consumer takes results.
  struct Terms {
    Duration deadline = forever;
    bool keeps_latest = false;  // the ring then has four slots, each for the largest result
  };

  // Every page is in place. A `depth` of 0 is the default. Throws `InputError` or `Error`.
  SharedRing(const std::string& node, const Format& format, u32 depth, const Terms& terms);

  u32 depth() const { return reply_.depth; }
  int memory() const { return file_.number(); }
  // Keeps the mapping.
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

  // Ends the last peer's right to the ring.
  void revoke();
  // The same, and the reply to a new peer, which starts at record `position`.
  const ShmReply& invite(u64 position);

 private:
  ShmReply reply_;
  Descriptor file_;
  std::shared_ptr<std::byte> start_;
};

}  // namespace headrace::detail
