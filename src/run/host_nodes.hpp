// The sources and sinks of a plan, other than its links. Each has a thread of its own, unless the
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

// These two last for as long as the run's plans keep them.
struct SourceNode {
  void ask_to_stop() const { *stopping = true; }

  Source source;
  std::shared_ptr<SourceEndpoint> end;
  std::shared_ptr<ReportSamples> report_samples;
  std::shared_ptr<BufferEndpoint> buffers = {};  // null unless its spec has `buffers`
  std::shared_ptr<std::atomic<bool>> stopping = std::make_shared<std::atomic<bool>>(false);
  std::optional<BackgroundThread> thread = {};
  bool was_cut_short = false;  // it was still open at the stop
};

struct SinkNode {
  Sink sink;
  std::shared_ptr<SinkEndpoint> end;
  std::shared_ptr<ReportSamples> report_samples;
  std::shared_ptr<Delivery> delivery = std::make_shared<Delivery>();
  bool is_open = false;
  Sink::Drain drain = {};  // from then until its thread starts
  std::optional<BackgroundThread> thread = {};
};

// Those of one plan, by role.
struct HostNodes {
  std::map<u32, std::shared_ptr<SourceNode>> sources;
  std::map<u32, std::shared_ptr<SinkNode>> sinks;

  // The steps of starting, which pass over the nodes that an earlier plan has started. The first
  // changes no file. The last starts the sources that `is_due` names by their roles.
  void prepare_sinks(const Plan& plan) const;
  void open_sinks() const;
  void start_sinks(const NodeContext& node_context, CorePool& cores) const;
  void start_sources(const std::shared_ptr<RunState>& run_state, const NodeContext& node_context,
                     CorePool& cores, const std::function<bool(u32 role)>& is_due) const;

  // Null if there is none of this name.
  std::shared_ptr<SourceNode> source_named(std::string_view node) const;
  std::shared_ptr<SinkNode> sink_named(std::string_view node) const;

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
