// Opens and accepts the TCP connections between processes, and admits only peers that prove the
// key. Nothing here blocks, so a silent stranger holds nobody up. For one thread at a time.
#pragma once

#include <headrace/status.hpp>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/input_file.hpp"
#include "transport/ucx/address.hpp"
#include "transport/ucx/key_handshake.hpp"

namespace headrace::detail::net {

class PeerAdmission {
 public:
  // The result of a handshake.
  struct Outcome {
    std::optional<u32> called;  // empty if the other end opened the connection
    std::string card;
    std::unique_ptr<Descriptor> socket;
    std::string refusal;  // if not admitted: why, worded to follow the process's name
  };

  // Throws `InputError` if it cannot listen, or has no key.
  PeerAdmission(const Address& own, std::string card);
  PeerAdmission(const PeerAdmission&) = delete;
  PeerAdmission& operator=(const PeerAdmission&) = delete;

  // Has `tick` connect to the process, again and again until there is an outcome. `address` must
  // outlive this object.
  void call(u32 process, const Address& address) { callees_[process] = {&address}; }
  std::vector<Outcome> tick(Clock::time_point now);

  // Hints for the log. Any stranger can cause them, so they never end a run. The first says why
  // callers that look like Headrace were rejected.
  const std::set<std::string>& rejections() const { return rejections_; }
  bool goes_unanswered(u32 process) const;

 private:
  // A connection whose handshake is in progress.
  struct Call {
    std::unique_ptr<Descriptor> socket;
    Handshake handshake;
    std::optional<u32> called;
    bool has_sent = false;
  };

  // A process that this one has yet to reach.
  struct Callee {
    const Address* address = nullptr;
    Clock::time_point next_call = {};
    Clock::time_point first_hello = Clock::time_point::max();
  };

  void accept_callers();
  static bool exchange(Call& call);
  void conclude(Call& call, Clock::time_point now, std::vector<Outcome>& outcomes);
  std::string refusal_in(const Handshake& handshake) const;

  std::string key_path_ = key_path();
  Key key_ = key_at(key_path_);
  std::string card_;
  Descriptor listener_;
  std::list<Call> calls_;  // the oldest first
  std::map<u32, Callee> callees_;
  std::set<std::string> rejections_;
};

// Whether the other end of an admitted socket has closed it, or died.
bool has_hung_up(const Descriptor& socket);

}  // namespace headrace::detail::net
