// Decides which sources and sinks stay open, and which stages keep their live values.
#include "api/kept_nodes.hpp"

#include <filesystem>

#include "base/packed_settings.hpp"
#include "base/settings.hpp"

namespace headrace::detail {
namespace {

// `overwrite` matters only when a file is opened.
std::string identity_of(const Graph::Vertex& vertex) {
  Settings settings;
  for (const auto& [name, value] : vertex.settings) settings.emplace(canonical(name), value);
  settings.erase("overwrite");
  if (const auto path = settings.find("path");
      path != settings.end() && path->second.text() != "-") {
    std::error_code ignored;
    path->second = std::filesystem::absolute(path_from(vertex, path->second.text()), ignored)
                       .lexically_normal()
                       .string();
  }
  return packed_settings({{vertex.type, settings}});
}

// A program's input is the same however its settings are spelt.
bool are_alike(const SourceSpec& a, const SourceSpec& b) {
  return a.format.is_like(b.format) && a.format.full_scale == b.format.full_scale &&
         a.first_sequence == b.first_sequence && a.max_ranges == b.max_ranges &&
         a.max_range_length == b.max_range_length && a.buffers == b.buffers;
}

}  // namespace

Source keep_or_open_source(const Predecessor* running, const Graph::Vertex& vertex,
                           const std::function<Source()>& open, std::set<std::string>& kept) {
  const bool has_namesake = running != nullptr && running->sources.contains(vertex.name);
  const Source* former = has_namesake ? &running->sources.at(vertex.name) : nullptr;
  const std::string identity = identity_of(vertex);
  if (former == nullptr || former->identity != identity) {
    Source source = open();
    source.identity = identity;
    if (former == nullptr || !former->is_users() || !source.is_users() ||
        !are_alike(former->source_spec, source.source_spec))
      return source;
  }
  kept.insert(vertex.name);
  return *former;
}

Sink keep_or_open_sink(const Predecessor* running, const Graph::Vertex& vertex,
                       const CheckedGraph& checked, std::vector<u8> park,
                       const std::function<Sink()>& open, std::set<std::string>& kept) {
  const std::string identity = identity_of(vertex);
  if (running != nullptr && running->sinks.contains(vertex.name) &&
      running->sinks.at(vertex.name).identity == identity) {
    const Sink& former = running->sinks.at(vertex.name);
    const CheckedNode& node =
        running->checked.nodes[running->checked.find(vertex.name, vertex.type).value()];
    const NodeInput& input = checked.nodes.back().inputs[0];
    const Format& before = running->checked.format_of(node.inputs[0]);
    const Format& after = checked.format_of(input);
    if (before.is_like(after)) {
      if (former.park != park)
        refuse(vertex.name, "`park` is fixed while the sink is open; leave it as it is");
      const auto keeps_latest = [](const NodeInput& one) {
        return one.options.policy == Policy::latest;
      };
      if ((vertex.type == "shm_sink" || node.takes_from_gpu) &&
          keeps_latest(node.inputs[0]) != keeps_latest(input))
        refuse(vertex.name,
               "cannot change to or from `policy` latest while it is open; leave that as it is");
      kept.insert(vertex.name);
      return former;
    }
    if (former.open) {
      refuse(vertex.name, "is open for " + before.text() + ", but would get " + after.text() +
                              "; give the new records a sink of their own");
    }
  }
  Sink sink = open();
  sink.park = std::move(park);
  sink.identity = identity;
  return sink;
}

void keep_live_values(const Predecessor* running, BoundStage& stage, const CheckedGraph& checked,
                      const std::vector<NodeInput>& inputs) {
  if (running == nullptr) return;
  const std::optional<u32> index = running->checked.find(stage.vertex.name, stage.vertex.type);
  if (!index) return;
  const CheckedNode& former = running->checked.nodes[*index];
  if (running->checked.format_of(former.inputs[0]).is_like(checked.format_of(inputs[0])))
    stage.values = with_live_values(stage, former.stage, running->live_values[*index]);
}

}  // namespace headrace::detail
