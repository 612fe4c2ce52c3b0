// The sources and sinks of a run, other than its links. Each has a thread of its own, unless the
// program itself writes or reads it.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/background_thread.hpp"
#include "base/cores.hpp"
#include "run/buffer_endpoint.hpp"
#include "run/node_interface.hpp"
#include "run/sink_endpoint.hpp"
#include "run/source_endpoint.hpp"

namespace headrace::detail {

struct SourceNode {
  u32 role;
  Source source;
  std::shared_ptr<SourceEndpoint> end;
  std::shared_ptr<BufferEndpoint> buffers;  // null unless its spec has `buffers`
  std::optional<BackgroundThread> thread;
  bool was_cut_short = false;  // it was still open at the stop
};

struct SinkNode {
  u32 role;
  Sink sink;
  std::shared_ptr<SinkEndpoint> end;
  std::shared_ptr<Delivery> delivery;
  std::optional<BackgroundThread> thread;
};

struct HostNodes {
  std::vector<SourceNode> sources;
  std::vector<SinkNode> sinks;

  // The steps of starting. The first changes no file, and the second opens the sinks. The last
  // starts the sources that `is_due` names by their roles, if they have not started.
  void prepare_sinks(const Plan& plan) const;
  void start_sinks(const NodeContext& node_context, CorePool& cores);
  void start_sources(const std::shared_ptr<RunState>& run_state, const NodeContext& node_context,
                     CorePool& cores, const std::function<bool(u32 role)>& is_due);

  // These throw `InputError` unless the program itself writes or reads `node`, and it carries this
  // element, if one is given.
  std::shared_ptr<WriterCore> writer(std::string_view node, const Element& element) const;
  std::shared_ptr<ReaderCore> reader(std::string_view node, const Element& element) const;
  std::shared_ptr<BuffersCore> buffers(std::string_view node) const;
  StreamType type_of(std::string_view node) const;

  // By node. Empty for one that reads no file.
  std::map<std::string, std::string> source_paths() const;

 private:
  const SourceNode& users_source(std::string_view node, bool has_buffers) const;
};

}  // namespace headrace::detail
