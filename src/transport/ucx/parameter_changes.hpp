// Changes live parameters in all of a run's processes, or in none.
//
//   Message    From          Means
//   proposal   the asker     Check and write these settings, and take no others until I decide
//   vote       each process  Done, or why not
//   decision   the asker     They are the next version, or are void. One follows each proposal.
//   enacted    each process  My sources give that version to their next records
//
// Every process hears of every change, so all count versions alike, and a record keeps across links
// the version that its source gave it. An asker goes from process to process in their order, so of
// two askers one waits for the other, and never each for the other.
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

class Changes {
 public:
  // Both must outlast it.
  Changes(const Partition& partition, Mesh& mesh) : partition_(partition), mesh_(mesh) {}

  // For the link's thread. The first throws `Violation`.
  void hear(const Envelope& envelope, std::span<const u8> data);
  void send() {
    if (has_mail_) send_mail();
  }
  void note_departures();
  void close();

  // Votes until the close. For a thread of its own, since a copy to a GPU may take long.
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
  void send_mail();
  // Empty at the deadline or the close, or once the sender has gone.
  std::optional<Message> await(Kind kind, std::optional<u32> from, std::optional<u64> number,
                               Clock::time_point deadline = Clock::time_point::max());
  void vote_on(const Message& proposal, ParameterVersions& versions, const RunState& run_state);
  std::string proposal_for(u32 process, SettingsByNode settings_by_node, Duration timeout) const;
  std::exception_ptr objection_in(u32 process, const std::optional<Message>& vote);

  const Partition& partition_;
  Mesh& mesh_;
  std::atomic<bool> has_mail_ = false;

  std::mutex mutex_;
  std::condition_variable news_;
  std::deque<Message> inbox_;
  std::deque<std::pair<u32, Message>> mail_;  // with its receiver
  std::set<u64> open_;                        // the numbers of this process's own changes
  u64 last_number_ = 0;
  std::set<u32> departed_;
  std::optional<std::string> trouble_;
  bool is_closed_ = false;
};

}  // namespace headrace::detail::net
