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

  // Does what there is to do, and returns false if that was nothing.
  bool turn();

  // The steps of setting up. Those that ask throw `Error` once there is trouble.
  std::vector<std::string> missing() const;
  std::vector<std::string> hints() const { return mesh_.hints(); }
  void announce(u32 crossing, const Announcement& announcement);
  std::optional<Announcement> announcement(u32 index) const;
  bool reaches_gpu() { return mesh_.worker().reaches_gpu(); }
  void take_ends(LinkEnds ends);
  bool has_begun() const;
  const LinkEnds& ends() const { return ends_; }

  // Any thread may call these, once it has begun.
  void note_answered(u32 crossing, u64 count) { incoming_.at(crossing).note_answered(count); }
  u64 answered(u32 crossing) const;
  bool is_done() const { return is_done_; }
  Changes& changes() { return changes_; }

  void ask_to_stop();
  // `failure` is this process's own, if it has one.
  void say_bye(const std::string& failure);
  bool is_alone() const { return mesh_.is_alone(); }
  void close();
  // The run's error, if that lies with another process.
  std::optional<std::string> verdict();

 private:
  void hear(const Envelope& envelope, const Arrival& arrival);
  void hear_announcement(const Envelope& envelope, std::span<const u8> bytes);
  void tick(Clock::time_point now);
  void settle();
  void watch();
  void tell_trouble(const std::string& line);
  void throw_trouble() const;
  std::string own_name() const { return "process " + partition_.processes[partition_.self].name; }

  Partition partition_;
  Log log_;
  // By crossing. The streams' letters and berths outlast the mesh's fabric.
  std::map<u32, Announcement> announced_;
  std::map<u32, std::map<u32, Announcement>> heard_;  // then by sender
  std::map<u32, StreamSender> outgoing_;
  std::map<u32, StreamReceiver> incoming_;
  LinkEnds ends_;
  Mesh mesh_;
  Changes changes_{partition_, mesh_};

  std::vector<bool> ready_;  // by process
  bool has_begun_ = false;
  bool has_told_trouble_ = false;
  bool is_at_fault_ = false;
  bool was_stopped_ = false;
  Clock::time_point next_tick_;
  u64 ticks_ = 0;
  std::atomic<bool> is_done_ = false;
};

}  // namespace headrace::detail::net
