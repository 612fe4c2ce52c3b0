// Lets one peer at a time in to a ring in shared memory. A thread of its own turns the others away
// and notices the peer's leaving, so the thread that moves records makes no system call.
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

// What a producer must announce. The first to be let in settles what is left open.
struct Expected {
  std::optional<Dtype> dtype;
  Extents shape;

  bool is_settled() const { return dtype && !shape.extents.empty(); }
};

class ShmPeerAdmission {
 public:
  enum class Seat : u8 { empty, asked, taken, left };

  // Throws `InputError` if the name is bad or in use.
  ShmPeerAdmission(const std::string& node, const std::string& name, ShmRole role,
                   Expected expected = {});
  ShmPeerAdmission(const ShmPeerAdmission&) = delete;
  ShmPeerAdmission& operator=(const ShmPeerAdmission&) = delete;
  ~ShmPeerAdmission();

  // After `left`, all that the peer has written can be seen.
  Seat seat() const { return *seat_; }
  // For a line of the log: "NODE: waiting for a producer at shm:NAME".
  std::string waiting_line() const;
  // Waits until the type of the records is settled, or `startup` throws.
  Format await_format(const Startup& startup) const;

  // Answers the peer that has asked, if it is still there.
  void welcome(const ShmReply& reply, int memory) const;
  // Frees the seat. Returns a line for the log: "NODE: the producer, process N, WHAT; ...".
  std::string dismiss(const std::string& what) const;
  // Gives up the name, and hangs up.
  void shut();

 private:
  class Keeper;

  std::shared_ptr<Keeper> keeper_;
  const std::atomic<Seat>* seat_;
  std::unique_ptr<BackgroundThread> thread_;
};

}  // namespace headrace::detail
