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

  // The two steps of starting. The first changes no file; the second opens the sinks.
  void prepare_sinks(const Plan& plan) const;
  void start_threads(const std::shared_ptr<RunState>& run_state, const NodeContext& node_context,
                     CorePool& cores);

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
