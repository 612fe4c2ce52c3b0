// Walks a pipeline's nodes in order: resolves their ports, binds stages, and opens sources, sinks
// and links.
#include "api/assemble.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "api/catalog.hpp"
#include "api/kept_nodes.hpp"
#include "backend/backend_selection.hpp"
#include "backend/batch_estimate.hpp"
#include "formats/array_file.hpp"
#include "formats/serialized_type.hpp"
#include "graph/port_names.hpp"
#include "graph/stage_requirements.hpp"
#include "nodes/file_conflicts.hpp"
#include "nodes/park.hpp"
#include "nodes/user_sink.hpp"

namespace headrace::detail {
namespace {

using Edges = std::vector<const Graph::Edge*>;

const char* cure_for(const Element& element) {
  const std::optional<Dtype> dtype = dtype_of(element);
  if (!dtype) return "; connect an output of plain numbers";
  return dtype_info(*dtype).is_complex
             ? "; convert them with real(z), imag(z) or abs(z) in a formula"
             : "; convert them, such as to float64";
}

// The run may yet get another processor than the one that a stage was generated for, as when its
// plan does not fit the GPU's memory.
void allow_other_processor(BoundStage& stage, const Capacity& first, const Graph::Vertex& vertex,
                           const NodeType& type, CodeRequest request) {
  request.capacity = {};
  stage.is_generated_for_gpu = first.is_gpu();
  stage.generate_for = [vertex, find_code = type.find_code, request = std::move(request),
                        sample = stage.sample](const Capacity& capacity) {
    CodeRequest again = request;
    again.capacity = [&](u64 /*operations*/) { return capacity; };
    return bind_stage(vertex, find_code(vertex, again), sample, read_array_file);
  };
}

class Assembler {
 public:
  Assembler(const Graph& graph, const Startup& startup, const RunOptions& options,
            const Predecessor* predecessor, const Partition* partition = nullptr,
            std::shared_ptr<Links> links = {})
      : graph_(graph),
        startup_(startup),
        options_(options),
        partition_(partition),
        predecessor_(predecessor) {
    assembled_.links = std::move(links);
  }

  AssembledPipeline assemble() && {
    for (const Graph::Vertex* vertex : in_order(graph_)) {
      if (vertex->link_stream) {
        add_link(*vertex, *vertex->link_stream);
      } else {
        add(*vertex);
      }
      indices_[vertex->name] = last();
    }
    for (const auto& [edge, port] : delays_) {
      checked().nodes[indices_.at(edge->to.node)].inputs[port] = node_input_of(*edge);
    }
    complete(checked());
    if (!is_processor_chosen_)
      assembled_.ends_sooner_on_cpu = ends_sooner_on_cpu(checked(), options_);
    check_file_conflicts(assembled_, graph_.file);
    return std::move(assembled_);
  }

 private:
  CheckedGraph& checked() { return assembled_.checked; }

  Edges into(const std::string& node) const { return edges_into(graph_, node); }

  NodeInput node_input_of(const Graph::Edge& edge) {
    const u32 node = indices_.at(edge.from.node);
    const CheckedNode& from = checked().nodes[node];
    const std::vector<PortType> ports =
        from.has_stage() ? from.stage.outputs
                         : std::vector<PortType>(from.outputs.size(), {"out", {}});
    Graph::Edge meant = edge;
    if (edge.from_mid_chain && !find_port(ports, edge.from.name, false) &&
        find_port(from.stage.inputs, edge.from.name, true)) {
      meant.from.name = "out";
    }
    return {node, port_of(ports, meant, false), edge.options, name_of(meant), edge.line};
  }

  // One `NodeInput` for each port. That of a delayed connection is filled in once every node has
  // been added.
  std::vector<NodeInput> node_inputs_for(const Graph::Vertex& vertex,
                                         const std::vector<PortType>& ports) {
    Edges edges(ports.size());
    for (const Graph::Edge* edge : into(vertex.name)) {
      const Graph::Edge* earlier = std::exchange(edges[port_of(ports, *edge, true)], edge);
      if (earlier == nullptr) continue;
      refuse(name_of(*edge),
             "that input is fed by " + earlier->from.node +
                 " already; two streams meet at a stage with two inputs",
             edge->line);
    }
    std::vector<NodeInput> inputs(ports.size());
    for (u32 port = 0; port < ports.size(); ++port) {
      const Graph::Edge* edge = edges[port];
      if (edge == nullptr) {
        refuse(vertex.name,
               "nothing is connected to its input " + ports[port].name + "; connect one");
      }
      if (!edge->options.delay) {
        const auto readers = std::ranges::count_if(graph_.edges, [&](const Graph::Edge& other) {
          return other.from.node == edge->from.node;
        });
        NodeInput input = node_input_of(*edge);
        if (needs_copy_on_gpu(vertex, input))
          input = copied(input, Processor::automatic, bool(vertex.function));
        inputs[port] = prepare_input(checked(), input, readers == 1);
      } else if (port == 0) {
        refuse_first_delayed(*edge);
      } else {
        inputs[port].options.delay = true;
        delays_.emplace_back(edge, port);
      }
    }
    if (!inputs.empty() && std::ranges::none_of(inputs, &NodeInput::is_joined)) {
      refuse(inputs[0].name,
             vertex.name +
                 " has no other input to set its pace; leave out `hold`, or use `policy` latest",
             inputs[0].line);
    }
    return inputs;
  }

  // Only a GPU's stage can put results into its memory, or flag the raw samples that lie there. The
  // copy mostly fuses with the stage before it.
  bool needs_copy_on_gpu(const Graph::Vertex& vertex, const NodeInput& input) {
    const CheckedNode& from = checked().nodes[input.node];
    const Format& format = checked().format_of(input);
    const bool is_from_host = !from.has_stage() || from.stage.placement.backend == Processor::cpu;
    if (vertex.function) {
      return format.full_scale != 0 && !from.stage.source.launched &&
             (!is_from_host || from.has_gpu_buffers());
    }
    if (!UserSink::takes_from_gpu(vertex)) return false;
    if (format.varies || !dtype_of(format.element) || vertex.settings.contains("park")) {
      refuse(vertex.name,
             "`buffers` gpu is for a fixed count of numbers and no `park`, but it gets " +
                 format.text() + "; leave it out");
    }
    return is_from_host;
  }

  [[noreturn]] static void refuse_first_delayed(const Graph::Edge& edge) {
    refuse(name_of(edge), "a node's first input sets its pace; put the `delay` on another",
           edge.line);
  }

  const Element& element_on(const Graph::Edge& edge) {
    return checked().format_of(node_input_of(edge)).element;
  }

  CodeRequest request_for(const Graph::Vertex& vertex, const Edges& edges) {
    CodeRequest request;
    for (const Graph::Edge* edge : edges) {
      Format& format = request.inputs[edge->to.name] = checked().format_of(node_input_of(*edge));
      if (edge->options.window != 0) format.shape = {{edge->options.window}};
    }
    for (const Graph::Edge& edge : graph_.edges) {
      if (edge.from.node == vertex.name) request.outputs.insert(edge.from.name);
      if (edge.to.node != vertex.name) continue;
      if (edge.options.delay) request.delayed_inputs.insert(edge.to.name);
      if (edge.options.delay && indices_.contains(edge.from.node))
        request.delayed_formats[edge.to.name] = checked().format_of(node_input_of(edge));
      if (edge.options.hold) request.held_inputs.insert(edge.to.name);
    }
    request.load_array = read_array_file;
    request.capacity = [this, &vertex](u64 operations) {
      Placement placement;
      Binder binder(vertex);
      placement.parameters(binder);
      if (predecessor_ != nullptr) return predecessor_->capacity(placement);
      // The choice of a processor cannot wait for any stage that is still to come.
      const bool is_last_stage =
          std::ranges::all_of(graph_.vertices, [&](const Graph::Vertex& other) {
            return &other == &vertex || indices_.contains(other.name) ||
                   (!other.link_stream && node_type(other).open_sink);
          });
      assembled_.ends_sooner_on_cpu =
          !std::exchange(is_processor_chosen_, true) && is_last_stage && partition_ == nullptr &&
          !startup_.is_check() && !asks_for_gpu(placement) &&
          std::ranges::all_of(graph_.edges,
                              [](const Graph::Edge& edge) { return edge.options.window == 0; }) &&
          ends_sooner_on_cpu(checked(), options_, operations);
      if (assembled_.ends_sooner_on_cpu) return cpu_for_short_run(options_).main().capacity();
      return capacity_for(placement, options_, startup_.is_check());
    };
    return request;
  }

  // A generic stage is compiled for the type of its first input. But the names of its ports, which
  // say which input that is, are known only once it has been compiled for some type.
  BoundStage bind(const Graph::Vertex& vertex, const NodeType& type) {
    Edges edges = into(vertex.name);
    if (edges.empty()) refuse(vertex.name, "nothing is connected to its input; connect one");
    std::erase_if(edges, [](const Graph::Edge* edge) { return edge->options.delay; });
    if (edges.empty()) refuse_first_delayed(*into(vertex.name)[0]);

    CodeRequest request = request_for(vertex, edges);
    std::optional<Capacity> asked;
    request.capacity = [&, capacity_of = request.capacity](u64 operations) {
      return *(asked = capacity_of(operations));
    };
    const auto code_for = [&](const Graph::Edge& edge) {
      request.element = element_on(edge);
      return type.find_code(vertex, request);
    };
    std::vector<PortType> ports;
    for (const std::string& name : type.info.inputs) ports.push_back({name, {}});
    FoundCode found;
    if (ports.empty()) ports = inputs_of(*(found = code_for(*edges[0])).code);
    const auto first = std::ranges::find_if(
        edges, [&](const Graph::Edge* edge) { return port_of(ports, *edge, true) == 0; });
    const Graph::Edge& edge = first != edges.end() ? **first : *edges[0];
    const Element& element = element_on(edge);
    if (found.code == nullptr ||
        (found.code->facts().is_generic && element != element_on(*edges[0]))) {
      found = code_for(edge);
    }
    if (found.code == nullptr || (found.code->facts().is_generic && !dtype_of(element))) {
      refuse(vertex.name, "takes no samples of " + text_of(element) + cure_for(element));
    }
    BoundStage stage = bind_stage(vertex, std::move(found), dtype_of(element), read_array_file);
    if (asked) allow_other_processor(stage, *asked, vertex, type, std::move(request));
    return stage;
  }

  void add(const Graph::Vertex& vertex) {
    const NodeType& type = node_type(vertex);
    if (type.open_source) {
      node_inputs_for(vertex, {});
      const Graph& whole = partition_ != nullptr ? partition_->whole : graph_;
      const auto open = [&] {
        return type.open_source(vertex, startup_, record_kind_for(whole, vertex.name));
      };
      Source source = keep_or_open_source(predecessor_, vertex, open, assembled_.kept_ends);
      add_source(checked(), source.source_spec, vertex.type);
      assembled_.sources[last()] = std::move(source);
    } else if (type.open_sink) {
      const NodeInput input = copied_if_user_buffers(node_inputs_for(vertex, {{"in", {}}})[0]);
      add_sink(checked(), vertex.name, vertex.type, input);
      Graph::Vertex own = vertex;
      CheckedNode& node = checked().nodes.back();
      node.takes_from_gpu = UserSink::takes_from_gpu(vertex);
      std::vector<u8> park = take_park(own, checked().format_of(node.inputs[0]), node);
      const auto open = [&] { return type.open_sink(own); };
      assembled_.sinks[last()] = keep_or_open_sink(predecessor_, own, checked(), std::move(park),
                                                   open, assembled_.kept_ends);
    } else {
      BoundStage stage = bind(vertex, type);
      if (vertex.processes.size() > 1 && stage.keeps_state()) {
        refuse(vertex.name, "keeps state, so it must see every record; give one `process`");
      }
      if (partition_ != nullptr && vertex.processes.size() > 1) {
        Fingerprint& fingerprint = shared_fingerprints_[vertex.name] =
            fingerprint_of(vertex, stage);
        fingerprint.merge(fingerprint_into(vertex));
      }
      std::vector<NodeInput> inputs = node_inputs_for(vertex, stage.inputs);
      keep_live_values(predecessor_, stage, checked(), inputs);
      add_stage(checked(), std::move(stage), std::move(inputs));
      if (type.find_follow_up) add_follow_up(vertex, type);
    }
  }

  // What the processes must agree on about the shared stages upstream of a node with one input. The
  // receiver of their stream compares these.
  Fingerprint fingerprint_into(const Graph::Vertex& vertex) {
    return shared_fingerprints_[into(vertex.name)[0]->from.node];
  }

  void add_link(const Graph::Vertex& vertex, u32 index) {
    const LinkStream& link_stream = partition_->link_streams[index];
    if (into(vertex.name).empty()) {
      const Announcement stream = assembled_.links->await(index);
      SourceSpec source_spec{vertex.name, stream.format, stream.first_sequence, 0, 0, {}, true};
      source_spec.resume_from = stream.resume_from;
      add_source(checked(), std::move(source_spec), vertex.type);
      checked().nodes.back().windowings = stream.windowings;
      // Unlike any other source's, a link's samples may have been computed.
      checked().nodes.back().outputs[0].full_scale = stream.format.full_scale;
    } else {
      const NodeInput input = copied_if_user_buffers(node_inputs_for(vertex, {{"in", {}}})[0]);
      const Format format = checked().format_of(input);
      check_passable(checked(), input);
      if (format.bytes() > max_recorded_bytes) {
        refuse(input.name,
               "would carry " + bytes_text(format.bytes()) +
                   " in a record, past the limit of 4 GiB between processes",
               input.line);
      }
      add_sink(checked(), vertex.name, vertex.type, input);
      const CheckedNode& sink = checked().nodes.back();
      assembled_.links->announce(index, {format, sink.first_sequence, sink.windowings,
                                         fingerprint_into(vertex), sink.resume_from});
    }
    CheckedNode& node = checked().nodes.back();
    node.link = {index, u32(link_stream.senders.size()), partition_->comes_back(index)};
    node.feeds_join = link_stream.feeds_join;
  }

  // A result may be read after the user's buffer has been handed back, so a sink that would read
  // such buffers gets a copy stage before it.
  NodeInput copied_if_user_buffers(NodeInput input) {
    const BufferPlace place = checked().nodes[input.node].source_spec.buffers;
    if (place == BufferPlace::none) return input;
    return copied(input, place == BufferPlace::host ? Processor::cpu : Processor::automatic, false);
  }

  NodeInput copied(NodeInput input, Processor processor, bool flags_samples) {
    const Element element = checked().format_of(input).element;
    BoundStage copy = bind_stage({input.name, "copy", {}}, find_copy(element, flags_samples),
                                 dtype_of(element), {});
    copy.placement.backend = processor;
    add_stage(checked(), std::move(copy), {{input.node, input.port, {}, input.name, input.line}});
    input.node = last();
    input.port = 0;
    return input;
  }

  void add_follow_up(const Graph::Vertex& vertex, const NodeType& type) {
    const CheckedNode& first = checked().nodes[last()];
    std::optional<FollowUpStage> follow_up =
        type.find_follow_up(vertex, checked().shape_into(first));
    if (!follow_up) return;
    const std::string name = vertex.name + " " + follow_up->type;
    BoundStage stage = bind_stage({name, follow_up->type, std::move(follow_up->settings)},
                                  std::move(follow_up->found), {}, {});
    stage.placement.backend = first.stage.placement.backend;
    add_stage(checked(), std::move(stage), {{last(), 0, {}, vertex.name + " -> " + name}});
  }

  u32 last() { return u32(checked().nodes.size() - 1); }

  const Graph& graph_;
  const Startup& startup_;
  const RunOptions& options_;
  const Partition* partition_;      // null unless the run has several processes
  const Predecessor* predecessor_;  // null unless a run is being rewired
  AssembledPipeline assembled_;
  bool is_processor_chosen_ = false;  // for a generated stage
  std::map<std::string, u32> indices_;
  std::map<std::string, Fingerprint>
      shared_fingerprints_;  // by node, including those upstream of it
  std::vector<std::pair<const Graph::Edge*, u32>> delays_;  // with their ports
};

}  // namespace

AssembledPipeline assemble(const Graph& graph, const Startup& startup, const RunOptions& options,
                           const Predecessor* predecessor) {
  return Assembler(graph, startup, options, predecessor).assemble();
}

AssembledPipeline assemble(const Partition& partition, std::shared_ptr<Links> links,
                           const Startup& startup, const RunOptions& options) {
  return Assembler(partition.graph, startup, options, nullptr, &partition, std::move(links))
      .assemble();
}

}  // namespace headrace::detail
