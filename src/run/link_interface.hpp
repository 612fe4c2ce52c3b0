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
class SinkEnd;
class SourceEnd;

// What a stream's sender tells its receivers before the start.
struct Announcement {
  Format format;
  u64 first_sequence = 0;
  std::vector<Windowing> cuts;
  Terms terms = {};  // of the shared stages that make it
  u64 resume_from = 0;
};

struct LinkEnds {
  struct Entrance {
    u32 crossing;
    std::shared_ptr<SourceEnd> end;
    // If its records go to a GPU's memory: a place there for each slot.
    u8* pool = nullptr;
    std::shared_ptr<const MemoryRegistration> registration = {};
  };

  // From one record in a pool to the next.
  static u64 stride_of(const Format& format) { return round_up<u64>(format.bytes(), 256); }

  std::vector<Entrance> entrances;
  std::map<u32, std::shared_ptr<SinkEnd>> exits;  // by crossing
  std::shared_ptr<RunState> run_state;
  std::shared_ptr<ParameterVersions> versions;
  // Closes the process's own sources. False if none was open.
  std::function<bool()> stop_sources;
  u32 spins = 0;
  std::optional<u32> core;
};

class Links {
 public:
  virtual ~Links() = default;

  // The steps of setting up, which throw `Error` once another process has failed or is lost.
  virtual void announce(u32 crossing, const Announcement& announcement) = 0;
  virtual Announcement await(u32 crossing) = 0;
  virtual bool reach_gpu() = 0;
  // Returns once every process is ready for its first record.
  virtual void start(LinkEnds ends) = 0;

  // Any thread may call these, after the start. A record is answered once no process has any more
  // work with it. The first is for a stream that comes in, and the second for one that goes out.
  virtual void note_answered(u32 crossing, u64 count) = 0;
  virtual u64 answered(u32 crossing) const = 0;
  virtual bool are_done() const = 0;
  // See `Run::set`. Every process that runs one of these stages changes it.
  virtual u64 set(const SettingsByNode& settings_by_node, Duration timeout) = 0;

  // Has the other processes close their sources.
  virtual void ask_to_stop() noexcept = 0;
  // Tells the others of this process's `failure`, if it has one, and parts from them. The first
  // call returns the run's error, if that lies with another process.
  virtual std::optional<std::string> leave(const std::string& failure) noexcept = 0;
};

}  // namespace headrace::detail
