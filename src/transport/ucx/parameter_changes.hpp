// Changes live parameters in all of a run's processes or in none, by a two-phase commit.
//
//   Message    From          Means
//   proposal   the proposer  Check and write these settings, and accept no others until I decide
//   vote       each process  Done, or why not
//   decision   the proposer  They are the next version, or are void. One follows each proposal.
//   applied    each process  My sources give that version to their next records
//
// Every process takes part in every change, so all number the versions alike, and a record keeps
// across links the version that its source gave it. A proposer asks the processes one by one in
// their listed order, as if it took locks, so two proposers cannot deadlock.
#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "run/parameter_versions.hpp"
#include "run/run_state.hpp"
#include "transport/ucx/mesh.hpp"

namespace headrace::detail::net {

class ParameterChanges {
 public:
  // `partition` and `mesh` must outlive this object.
  ParameterChanges(const Partition& partition, Mesh& mesh) : partition_(partition), mesh_(mesh) {}

  // These four are for the link thread. `on_message` throws `Violation`.
  void on_message(const Envelope& envelope, std::span<const u8> data);
  void send() {
    if (has_outgoing_) send_outgoing();
  }
  void note_departures();
  void close();

  // Votes on proposals until `close`. It needs a thread of its own, since a copy to a GPU may take
  // long.
  void serve(ParameterVersions& versions, RunState& run_state) noexcept;
  // For any other thread. See `Run::set`.
  u64 set(ParameterVersions& versions, const SettingsByNode& settings_by_node, Duration timeout);

 private:
  struct Message {
    Envelope envelope;
    std::string data;
  };

  void post(u32 to, Envelope envelope, std::string data = {});
  void post_decision(u32 receivers, Envelope envelope);
  void send_outgoing();
  // Takes a matching message from the inbox. Empty at the deadline, after `close`, or once the
  // sender has gone.
  std::optional<Message> await(Kind kind, std::optional<u32> from, std::optional<u64> number,
                               Clock::time_point deadline = Clock::time_point::max());
  void vote_on(const Message& proposal, ParameterVersions& versions, const RunState& run_state);
  std::string proposal_for(u32 process, SettingsByNode settings_by_node, Duration timeout) const;
  std::exception_ptr rejection_in(u32 process, const std::optional<Message>& vote);

  const Partition& partition_;
  Mesh& mesh_;
  std::atomic<bool> has_outgoing_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Message> inbox_;
  std::deque<std::pair<u32, Message>> outgoing_;  // each with its receiving process
  std::set<u64> own_changes_;  // the numbers of this process's changes in progress
  u64 last_number_ = 0;
  std::set<u32> departed_;
  std::optional<std::string> failure_;
  bool is_closed_ = false;
};

}  // namespace headrace::detail::net
