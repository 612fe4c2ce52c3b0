// Builds a network's graph as protobuf messages. The fields' numbers are those of onnx.proto.
#include "network_file.hpp"

#include <protozero/pbf_writer.hpp>
#include <utility>

namespace headrace::bench {
namespace {

using Lengths = std::vector<i64>;
using Tensors = std::vector<std::string>;
using protozero::pbf_writer;

class GraphWriter {
 public:
  struct Attribute {
    std::string name;
    Lengths values;  // a list, unless there is just one
  };

  // Each of these gives the name of its new tensor.
  template <class T>
  std::string constant(const Lengths& shape, const std::vector<T>& values) {
    std::string name = fresh_name("constant");
    pbf_writer tensor(graph_, 5);
    for (const i64 length : shape) tensor.add_int64(1, length);
    tensor.add_int32(2, std::is_same_v<T, float> ? float_code : int64_code);
    tensor.add_string(8, name);
    tensor.add_bytes(9, reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T));
    return name;
  }

  std::string index(i64 value) { return constant({1}, Lengths{value}); }

  std::string apply(const std::string& type, const Tensors& inputs,
                    const std::vector<Attribute>& attributes = {}) {
    std::string output = fresh_name(type);
    add_node(type, inputs, {output}, attributes);
    return output;
  }

  std::string fresh_name(const std::string& stem) { return stem + "_" + std::to_string(count_++); }

  void add_node(const std::string& type, const Tensors& inputs, const Tensors& outputs,
                const std::vector<Attribute>& attributes) {
    pbf_writer node(graph_, 1);
    for (const std::string& name : inputs) node.add_string(1, name);
    for (const std::string& name : outputs) node.add_string(2, name);
    node.add_string(3, "/" + outputs[0]);
    node.add_string(4, type);
    for (const auto& [name, values] : attributes) {
      const bool is_list = values.size() != 1;
      pbf_writer attribute(node, 5);
      attribute.add_string(1, name);
      for (const i64 value : values) attribute.add_int64(is_list ? 8 : 3, value);
      attribute.add_int32(20, is_list ? 7 : 2);
    }
  }

  void add_input(const std::string& name, const Lengths& shape) { add_port(11, name, shape); }
  void add_output(const std::string& name, const Lengths& shape) { add_port(12, name, shape); }

  std::string model() {
    constexpr i64 ir_version = 8;
    constexpr i64 opset = 17;
    graph_.add_string(2, "network");
    std::string bytes;
    pbf_writer model(bytes);
    model.add_int64(1, ir_version);
    model.add_string(2, "headrace bench");
    model.add_message(7, bytes_);
    pbf_writer(model, 8).add_int64(2, opset);
    return bytes;
  }

 private:
  static constexpr i32 float_code = 1;
  static constexpr i32 int64_code = 7;

  void add_port(u32 field, const std::string& name, const Lengths& shape) {
    pbf_writer port(graph_, field);
    port.add_string(1, name);
    pbf_writer type(port, 2);
    pbf_writer tensor(type, 1);
    tensor.add_int32(1, float_code);
    pbf_writer axes(tensor, 2);
    for (const i64 length : shape) pbf_writer(axes, 1).add_int64(1, length);
  }

  std::string bytes_;
  pbf_writer graph_{bytes_};
  u32 count_ = 0;
};

std::string add_convolutions(GraphWriter& graph, const std::vector<ConvLayer>& layers) {
  std::string x = "x";
  graph.add_input(x, {1, 1, layers[0].side, layers[0].side});
  for (const ConvLayer& layer : layers) {
    x = graph.apply("Conv",
                    {x, graph.constant({layer.filters, layer.channels, 3, 3}, layer.weights),
                     graph.constant({layer.filters}, layer.biases)},
                    {{"kernel_shape", {3, 3}}, {"pads", {0, 0, 0, 0}}, {"strides", {1, 1}}});
    x = graph.apply("MaxPool", {graph.apply("Relu", {x})},
                    {{"kernel_shape", {2, 2}}, {"strides", {2, 2}}});
  }
  return graph.apply("Flatten", {x}, {{"axis", {1}}});
}

std::string add_gate_weights(GraphWriter& graph, const DenseLayer& gates, u32 first, u32 columns) {
  std::vector<float> part;
  for (u32 row = 0; row < gates.outputs; ++row) {
    const float* start = &gates.weights[row * gates.inputs + first];
    part.insert(part.end(), start, start + columns);
  }
  return graph.constant({1, gates.outputs, columns}, part);
}

// As in torch.nn.LSTM, "h" and "c" each hold all the layers' state.
std::string add_lstm(GraphWriter& graph, const std::vector<LstmLayer>& layers) {
  std::string x = "x";
  graph.add_input(x, {1, 1, layers[0].inputs()});
  Tensors outputs;
  Tensors cells;
  for (u32 i = 0; i < layers.size(); ++i) {
    const LstmLayer& layer = layers[i];
    const auto own_part = [&](const char* state) {
      return graph.apply("Slice", {state, graph.index(i), graph.index(i + 1), graph.index(0)});
    };
    // ONNX adds two biases to each gate.
    std::vector<float> halves;
    for (u32 k = 0; k < 2 * layer.gates.outputs; ++k)
      halves.push_back(layer.gates.biases[k % layer.gates.outputs] / 2);
    const std::string steps = graph.fresh_name("LSTM");
    graph.add_node(
        "LSTM",
        {x, add_gate_weights(graph, layer.gates, 0, layer.inputs()),
         add_gate_weights(graph, layer.gates, layer.inputs(), layer.units()),
         graph.constant({1, std::ssize(halves)}, halves), "", own_part("h"), own_part("c")},
        {steps, outputs.emplace_back(steps + "_h"), cells.emplace_back(steps + "_c")},
        {{"hidden_size", {layer.units()}}});
    x = graph.apply("Squeeze", {steps, graph.index(1)});
  }
  for (const auto& [state, parts] : {std::pair(std::string("h"), outputs), {"c", cells}}) {
    const Lengths shape{std::ssize(layers), 1, layers[0].units()};
    graph.add_input(state, shape);
    graph.add_node("Concat", parts, {state + "_out"}, {{"axis", {0}}});
    graph.add_output(state + "_out", shape);
  }
  return graph.apply("Squeeze", {x, graph.index(0)});
}

}  // namespace

std::string onnx_file_of(const NetworkRecords& network) {
  GraphWriter graph;
  graph.add_output("y", {1, network.dense.back().outputs});
  std::string x = "x";
  if (!network.convolutions.empty()) {
    x = add_convolutions(graph, network.convolutions);
  } else if (!network.lstm.empty()) {
    x = add_lstm(graph, network.lstm);
  } else {
    graph.add_input(x, {1, network.samples});
  }
  for (const DenseLayer& layer : network.dense) {
    const bool is_last = &layer == &network.dense.back();
    const std::string sums = is_last ? "y" : graph.fresh_name("Gemm");
    graph.add_node("Gemm",
                   {x, graph.constant({layer.outputs, layer.inputs}, layer.weights),
                    graph.constant({layer.outputs}, layer.biases)},
                   {sums}, {{"transB", {1}}});
    if (!is_last) x = graph.apply("Relu", {sums});
  }
  return graph.model();
}

}  // namespace headrace::bench
