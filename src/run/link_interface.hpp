// The connections that lead to and from other processes, as a run sees them.
#pragma once

#include <functional>
#include <headrace/status.hpp>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backend/memory_registration.hpp"
#include "base/packed_settings.hpp"
#include "graph/checked_graph.hpp"
#include "graph/process_agreement.hpp"

namespace headrace::detail {

class RunState;
class ParameterVersions;
class SinkEndpoint;
class SourceEndpoint;

// What a stream's sender tells its receivers before the start.
struct Announcement {
  Format format;
  u64 first_sequence = 0;
  std::vector<Windowing> windowings;
  Fingerprint fingerprint = {};  // of the stages upstream that processes share
  u64 resume_from = 0;
};

// What a run hands to its links when they start.
struct LinkEndpoints {
  struct IncomingEnd {
    u32 link_stream;
    std::shared_ptr<SourceEndpoint> end;
    // If its records go to a GPU's memory: a buffer there for each slot of the ring.
    u8* pool = nullptr;
    std::shared_ptr<const MemoryRegistration> registration = {};
  };

  // The bytes from one record in a pool to the next.
  static u64 stride_of(const Format& format) { return round_up<u64>(format.bytes(), 256); }

  std::vector<IncomingEnd> incoming_ends;
  std::map<u32, std::shared_ptr<SinkEndpoint>> outgoing_ends;  // by link stream
  std::shared_ptr<RunState> run_state;
  std::shared_ptr<ParameterVersions> versions;
  // Closes the process's own sources. False if none was open.
  std::function<bool()> stop_sources;
  u32 spins = 0;
  std::optional<u32> core;
};

// Implemented in src/transport/.
class Links {
 public:
  virtual ~Links() = default;

  // The steps of setting up, which throw `Error` once another process has failed or is lost.
  virtual void announce(u32 link_stream, const Announcement& announcement) = 0;
  virtual Announcement await(u32 link_stream) = 0;
  // Whether the transport can write into GPU memory.
  virtual bool can_receive_on_gpu() = 0;
  // Returns once every process is ready for its first record.
  virtual void start(LinkEndpoints ends) = 0;

  // Any thread may call these, after the start. A record is answered once no process has any more
  // work with it. `note_answered` is for an incoming stream, and `answered` for an outgoing one.
  virtual void note_answered(u32 link_stream, u64 count) = 0;
  virtual u64 answered(u32 link_stream) const = 0;
  virtual bool are_done() const = 0;
  // See `Run::set`. Every process that runs one of these stages changes it.
  virtual u64 set(const SettingsByNode& settings_by_node, Duration timeout) = 0;

  // Has the other processes close their sources.
  virtual void ask_to_stop() noexcept = 0;
  // Tells the other processes of this one's `failure`, if it has one, and disconnects. The first
  // call returns the run's error, if another process caused it.
  virtual std::optional<std::string> leave(const std::string& failure) noexcept = 0;
};

}  // namespace headrace::detail
