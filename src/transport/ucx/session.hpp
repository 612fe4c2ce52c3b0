// One process's part in a run of several: its streams, and what it knows of the others. For one
// thread at a time, unless a call says otherwise.
#pragma once

#include <map>

#include "run/node_interface.hpp"
#include "transport/ucx/parameter_changes.hpp"
#include "transport/ucx/stream_receiver.hpp"
#include "transport/ucx/stream_sender.hpp"

namespace headrace::detail::net {

class Session {
 public:
  Session(Partition partition, Duration peer_timeout, Log log);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { close(); }

  // Polls UCX and moves each stream's records. False if there was nothing to do.
  bool progress();

  // The steps of setting up. `missing`, `announcement` and `has_begun` throw `Error` once a process
  // has failed or is lost.
  std::vector<std::string> missing() const;
  std::vector<std::string> hints() const { return mesh_.hints(); }
  void announce(u32 link_stream, const Announcement& announcement);
  std::optional<Announcement> announcement(u32 index) const;
  bool reaches_gpu() { return mesh_.worker().reaches_gpu(); }
  void take_ends(LinkEndpoints ends);
  bool has_begun() const;
  const LinkEndpoints& ends() const { return ends_; }

  // Any thread may call these, once the session has begun.
  void note_answered(u32 link_stream, u64 count) { incoming_.at(link_stream).note_answered(count); }
  u64 answered(u32 link_stream) const;
  bool is_done() const { return is_done_; }
  ParameterChanges& changes() { return changes_; }

  void ask_to_stop();
  // Leaves the run. `failure` is this process's own error, or empty.
  void say_bye(const std::string& failure);
  bool is_alone() const { return mesh_.is_alone(); }
  void close();
  // The run's error, if another process has caused it.
  std::optional<std::string> remote_failure();

 private:
  void on_message(const Envelope& envelope, const IncomingMessage& message);
  void on_announcement(const Envelope& envelope, std::span<const u8> bytes);
  void tick(Clock::time_point now);
  void update_answered();
  void check_for_failure();
  void broadcast_failure(const std::string& line);
  void throw_if_failed() const;
  std::string own_name() const { return "process " + partition_.processes[partition_.self].name; }

  Partition partition_;
  Log log_;
  // The keys are indices of link streams. These are declared before `mesh_`, so that the streams'
  // buffers outlive its UCX worker.
  std::map<u32, Announcement> announced_;
  std::map<u32, std::map<u32, Announcement>> received_;  // then by sender
  std::map<u32, StreamSender> outgoing_;
  std::map<u32, StreamReceiver> incoming_;
  LinkEndpoints ends_;
  Mesh mesh_;
  ParameterChanges changes_{partition_, mesh_};

  std::vector<bool> ready_;  // by process
  bool has_begun_ = false;
  bool has_broadcast_failure_ = false;
  bool is_at_fault_ = false;
  bool was_stopped_ = false;
  Clock::time_point next_tick_;
  u64 ticks_ = 0;
  std::atomic<bool> is_done_ = false;
};

}  // namespace headrace::detail::net
