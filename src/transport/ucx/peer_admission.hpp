// Listens at a process's address, calls the others, and lets through only those that prove the key.
// No call waits, so a silent stranger holds nobody up. For one thread at a time.
#pragma once

#include <headrace/status.hpp>
#include <list>
#include <map>
#include <memory>
#include <set>
#include <vector>

#include "base/input_file.hpp"
#include "transport/ucx/address.hpp"
#include "transport/ucx/handshake.hpp"

namespace headrace::detail::net {

class Admission {
 public:
  // A handshake's end.
  struct Outcome {
    std::optional<u32> called;  // the process, unless the call was the other's
    std::string card;
    std::unique_ptr<Descriptor> socket;
    std::string refusal;  // in place of those two; it continues the name of the process called
  };

  // Throws `InputError` if it cannot listen, or has no key.
  Admission(const Address& own, std::string card);
  Admission(const Admission&) = delete;
  Admission& operator=(const Admission&) = delete;

  // Calls again and again, until there is an outcome. The address must outlast it.
  void call(u32 process, const Address& address) { callees_[process] = {&address}; }
  std::vector<Outcome> tick(Clock::time_point now);

  // Anyone can cause these, so they end no run. The first holds why callers that look like
  // Headrace were turned away.
  const std::set<std::string>& turned_away() const { return turned_away_; }
  bool goes_unanswered(u32 process) const;

 private:
  struct Call {
    std::unique_ptr<Descriptor> socket;
    Handshake handshake;
    std::optional<u32> called;
    bool has_sent = false;
  };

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
  std::set<std::string> turned_away_;
};

// Whether the other end of an admitted socket has closed it, or died.
bool has_hung_up(const Descriptor& socket);

}  // namespace headrace::detail::net
