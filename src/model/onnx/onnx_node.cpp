// Reads an `onnx` node's settings, and takes its model through import, fusion and distribution to a
// stage. New weights take the same way, and must arrive at the same steps.
#include "model/onnx/onnx_node.hpp"

#include <algorithm>

#include "base/memory.hpp"
#include "base/settings.hpp"
#include "model/builder.hpp"
#include "model/fuse_steps.hpp"
#include "model/network.hpp"
#include "model/onnx/import.hpp"
#include "model/onnx/model_ports.hpp"

namespace headrace::detail::model {
namespace {

// What the engine keeps in a block's shared memory, besides a record and its results.
constexpr u64 engine_bytes = u64{9} * 1024;

enum class Precision : u8 { automatic, float16, float32, float64 };

struct OnnxSettings {
  Path model;
  StateLinks state;
  Precision precision = Precision::automatic;
  Button reset;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(model, {"model", "The ONNX file. While running: new weights for the same graph"});
    declare(state,
            {.name = "state",
             .help = "Inputs that start as zeros, and are then an output of the record before",
             .fixed = true});
    declare(precision, {.name = "precision",
                        .help = "Of the arithmetic; float16 is that of the weights alone",
                        .choices = "auto|float16|float32|float64",
                        .fixed = true});
    declare(reset, {"reset", "Clears the state"});
  }
};

struct NodeSettings : OnnxSettings {
  NodeSettings(const Graph::Vertex& vertex, bool is_change) {
    Binder binder(vertex);
    auto declare = [&](auto& member, const Parameter& parameter) {
      if (is_change && parameter.fixed && vertex.settings.contains(parameter.name))
        refuse(vertex.name, std::string("`") + parameter.name +
                                "` is fixed while running; start a new run to change it");
      binder(member, parameter);
    };
    parameters(declare);
    if (!is_change) placement.parameters(binder);
    binder.finish();
  }

  Placement placement;
};

NumberTypes types_for(const Program& program, Precision precision) {
  if (precision == Precision::float64 || (precision == Precision::automatic && program.has_doubles))
    return {Dtype::float64, Dtype::float64};
  return {Dtype::float32, precision == Precision::float16 ? Dtype::float16 : Dtype::float32};
}

void round_weights(Program& program) {
  for (const Step& step : program.steps) {
    if (!program.is_layer(step)) continue;
    for (double& weight : program.buffers[step.summand.operands[0].buffer].values) {
      const double rounded = float(f16(weight));
      if (std::isinf(rounded) && !std::isinf(weight))
        throw ModelError("has the weight " + number_text(weight) + " in " + in_quotes(step.name) +
                         ", which float16 cannot hold; leave out `precision`");
      weight = rounded;
    }
  }
}

u64 operations_of(const Program& program) {
  u64 operations = 0;
  for (const Step& step : program.steps) operations += u64{step.size} * (step.depth + 1);
  return operations;
}

Value words_of(const std::vector<u8>& bytes) {
  const Memory memory = allocate_array(bytes.size());
  std::ranges::copy(bytes, memory.get());
  return Value(
      TypedArray{Dtype::uint32, memory.get(), bytes.size() / sizeof(u32), 0, false, memory});
}

bool have_same_steps(const Program& a, const Program& b) {
  const auto form_of = [](const Step& step) {
    return std::tie(step.output, step.size, step.depth, step.combine, step.summand, step.result);
  };
  const auto port_of = [](const ProgramPort& port) {
    return std::tie(port.buffer, port.shape, port.type);
  };
  return std::ranges::equal(a.steps, b.steps, {}, form_of, form_of) &&
         std::ranges::equal(a.outputs, b.outputs, {}, port_of, port_of) &&
         std::ranges::equal(a.buffers, b.buffers, {}, &Buffer::size, &Buffer::size);
}

class OnnxNodeMaker {
 public:
  OnnxNodeMaker(const Graph::Vertex& vertex, const CodeRequest& request)
      : node_(vertex.name), settings_(vertex, false) {
    if (settings_.model.empty()) refuse(node_, "needs a `model`; give the path of an ONNX file");
    with_model(node_, settings_.model, settings_.state, [&](const OnnxModel& model) {
      ports_ = match_ports(node_, model.graph, settings_.state, request);
      Network network = network_of(model);
      capacity_ = request.capacity(operations_of(network.program));
      share_out(network);
      NetworkStage stage = stage_of(network);
      found_.code = stage.code;
      found_.source = {.type = "Network",
                       .headers = {{"headrace/stages/model/network.hpp", nullptr}},
                       .path = "",
                       .contents = "",
                       .generated = stage.text,
                       .is_generated = true,
                       .takes_place = true,
                       .description = description_of(network, on_gpu()),
                       .has_linked_arrays = true};
      found_.files = model.data_files;
      found_.files.push_back(settings_.model);
      first_weights_ = weights_of(stage);
      blocks_ = network.distribution.blocks;
      for (Buffer& buffer : network.program.buffers) buffer.values = std::vector<double>();
      program_ = std::move(network.program);
    });
  }

  FoundCode take_code() { return std::move(found_); }

  Settings translate(const Graph::Vertex& vertex, bool is_change) {
    Settings settings = vertex.settings;
    for (const char* own : {"model", "state", "precision"}) settings.erase(own);
    if (!is_change) {
      settings.insert_or_assign("team_size", blocks_);
      settings.erase("team-size");
      settings.merge(first_weights_);
    } else if (const NodeSettings change(vertex, true); vertex.settings.contains("model")) {
      with_model(node_, change.model, settings_.state, [&](const OnnxModel& model) {
        Network network = network_of(model);
        share_out(network);
        if (!have_same_steps(network.program, program_))
          throw ModelError(
              "has another graph than the one that is running; start a new run with it");
        settings.merge(weights_of(stage_of(network)));
      });
    }
    return settings;
  }

 private:
  bool on_gpu() const { return capacity_.is_gpu(); }

  Network network_of(const OnnxModel& model) const {
    std::vector<Dims> shapes;
    for (const OnnxPort& port : model.graph.inputs) {
      if (!ports_.shapes.contains(port.name))
        throw ModelError("has the input " + in_quotes(port.name) +
                         ", which the running model lacks");
      shapes.push_back(ports_.shapes.at(port.name));
    }
    if (shapes.size() != ports_.shapes.size())
      throw ModelError("has other inputs than the running model");
    Network network{import_onnx(model, shapes, ports_.outputs),
                    {},
                    {},
                    ports_.samples,
                    u32(settings_.state.size())};
    Program& program = network.program;
    std::ranges::sort(program.inputs, {}, [&](const ProgramPort& port) {
      return std::ranges::find(ports_.inputs, port.name);
    });
    for (u64 back = 1; back <= network.states; ++back) {
      const ProgramPort& input = *(program.inputs.end() - i64(back));
      const ProgramPort& output = *(program.outputs.end() - i64(back));
      if (count_of(input.shape) == count_of(output.shape)) continue;
      throw ModelError("gives " + shape_text(output.shape) + " in " + in_quotes(output.name) +
                       ", which cannot be the `state` " + in_quotes(input.name) + " of " +
                       shape_text(input.shape));
    }
    fuse_steps(program);
    network.types = types_for(program, settings_.precision);
    if (network.types.weight == Dtype::float16) round_weights(program);
    return network;
  }

  void share_out(Network& network) const {
    network.distribution = distribute(network.program, room_for(network), on_gpu());
  }

  u64 shared_bytes(const Network& network) const {
    u64 taken = engine_bytes;
    const auto add = [&](const ProgramPort& port, Dtype type) {
      const u64 bytes = count_of(port.shape) * size_of(type);
      taken += bytes + 256;
    };
    for (u32 i = 0; i < network.program.inputs.size(); ++i)
      add(network.program.inputs[i],
          i < network.samples.size() ? network.samples[i] : network.types.real);
    for (u32 i = 0; i < network.output_ports(); ++i)
      add(network.program.outputs[i], network.program.outputs[i].type);
    return capacity_.shared_bytes - std::min<u64>(taken, capacity_.shared_bytes);
  }

  // CPU threads take longer to exchange than a small network takes alone, so they must be asked
  // for.
  TeamRoom room_for(const Network& network) const {
    const u32 asked = settings_.placement.team_size;
    TeamRoom room{{std::max(asked, 1U)},       capacity_.cluster_blocks,      shared_bytes(network),
                  size_of(network.types.real), size_of(network.types.weight), !on_gpu()};
    for (u32 blocks = 2; on_gpu() && asked == 0 && blocks <= capacity_.units / 2; blocks *= 2)
      room.blocks.push_back(blocks);
    return room;
  }

  NetworkStage stage_of(const Network& network) const {
    return on_gpu() ? stage_for_gpu(network, shared_bytes(network)) : stage_for_cpu(network);
  }

  static Settings weights_of(const NetworkStage& stage) {
    Settings weights;
    if (!stage.on_chip.empty()) weights.emplace("on_chip", words_of(stage.on_chip));
    if (!stage.streamed.empty()) weights.emplace("streamed", words_of(stage.streamed));
    return weights;
  }

  std::string node_;
  NodeSettings settings_;
  Capacity capacity_;
  ModelPorts ports_;
  Program program_;  // without its constants
  u32 blocks_ = 1;
  Settings first_weights_;
  FoundCode found_;
};

}  // namespace

NodeTypeInfo onnx_info() {
  NodeTypeInfo info{"onnx", "Runs a trained network from an ONNX file",
                    {},     {},
                    {},     {Backend::cuda, Backend::cpu}};
  auto declare = [&](const auto& member, const Parameter& parameter) {
    info.parameters.push_back(info_of(parameter, syntax_of(member, parameter)));
    info.parameters.back().live = !parameter.fixed;
  };
  OnnxSettings().parameters(declare);
  return info;
}

FoundCode generate_onnx(const Graph::Vertex& vertex, const CodeRequest& request) {
  const auto maker = std::make_shared<OnnxNodeMaker>(vertex, request);
  FoundCode found = maker->take_code();
  found.translate = [maker](const Graph::Vertex& given, bool is_change) {
    return maker->translate(given, is_change);
  };
  return found;
}

}  // namespace headrace::detail::model
