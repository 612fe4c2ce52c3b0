// Admits one peer process at a time to a ring in shared memory. A thread of its own rejects the
// others and notices when the peer leaves, so the thread that moves records makes no system call.
#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string>

#include "base/record_type.hpp"
#include "run/startup.hpp"
#include "transport/shm/client/layout.h"

namespace headrace::detail {

class BackgroundThread;

// The type of record that a producer must announce. The first one to be admitted decides any part
// that is left open.
struct ExpectedType {
  std::optional<Dtype> dtype;
  Extents shape;

  bool is_complete() const { return dtype && !shape.extents.empty(); }
};

class ShmPeerAdmission {
 public:
  // No peer; one waits for `admit`; one is attached; it has gone and awaits `detach`.
  enum class Occupancy : u8 { empty, requested, taken, left };

  // Throws `InputError` if the name is bad or in use.
  ShmPeerAdmission(const std::string& node, const std::string& name, ShmRole role,
                   ExpectedType expected = {});
  ShmPeerAdmission(const ShmPeerAdmission&) = delete;
  ShmPeerAdmission& operator=(const ShmPeerAdmission&) = delete;
  ~ShmPeerAdmission();

  // Once it is `left`, all that the peer has written is visible.
  Occupancy occupancy() const { return *occupancy_; }
  // For a line of the log: "NODE: waiting for a producer at shm:NAME".
  std::string waiting_line() const;
  // Waits until the type of the records is known, or `startup` throws.
  Format await_format(const Startup& startup) const;

  // Sends the reply and the memfd to the peer that is waiting, if it is still there.
  void admit(const ShmReply& reply, int memory) const;
  // Makes way for another peer. Returns a log line: "NODE: the producer, process N, WHAT; ...".
  std::string detach(const std::string& what) const;
  // Gives up the name, and closes the connection to the peer.
  void shut_down();

 private:
  class SharedState;

  std::shared_ptr<SharedState> shared_;
  const std::atomic<Occupancy>* occupancy_;
  std::unique_ptr<BackgroundThread> thread_;
};

}  // namespace headrace::detail
