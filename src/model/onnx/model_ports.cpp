// Works out the shapes of a model's inputs from their records, and which outputs are wanted.
#include "model/onnx/model_ports.hpp"

#include <algorithm>

#include "base/node_error.hpp"
#include "base/text.hpp"
#include "model/builder.hpp"

namespace headrace::detail::model {
namespace {

std::string free_shape_text(const Dims& shape) {
  std::vector<std::string> lengths;
  for (const i64 length : shape) lengths.push_back(length < 0 ? "any" : number_text(length));
  return shape.empty() ? "one value" : joined(lengths, " x ");
}

Dims with_free_axes(Dims shape, i64 length) {
  std::ranges::replace(shape, -1, length);
  return shape;
}

// A record's own axes settle the free ones if they fit the model's last. Otherwise its count does,
// where only one axis besides the first is free.
std::optional<Dims> shape_for(const OnnxPort& port, const Extents& record) {
  Dims own(record.extents.begin(), record.extents.end());
  if (!port.shape) return own;
  Dims shape = *port.shape;
  if (own.size() <= shape.size()) {
    Dims padded(shape.size() - own.size(), 1);
    padded.insert(padded.end(), own.begin(), own.end());
    const auto fits = [](i64 wanted, i64 given) { return wanted < 0 || wanted == given; };
    if (std::ranges::equal(shape, padded, fits)) return padded;
  }
  if (!shape.empty() && shape[0] < 0) shape[0] = 1;
  const u64 fixed = count_of(with_free_axes(shape, 1));
  const auto free = std::ranges::count(shape, -1);
  if (fixed == record.samples()) return with_free_axes(shape, 1);
  if (free != 1 || fixed == 0 || record.samples() % fixed != 0) return std::nullopt;
  return with_free_axes(shape, i64(record.samples() / fixed));
}

class Matcher {
 public:
  Matcher(const std::string& node, const OnnxGraph& graph, const StateLinks& states,
          const CodeRequest& request)
      : node_(node), graph_(graph), states_(states), request_(request) {}

  ModelPorts match() && {
    match_inputs();
    match_outputs();
    for (const auto& [input, output] : states_) {
      ports_.inputs.push_back(input);
      ports_.outputs.push_back(output);
    }
    return std::move(ports_);
  }

 private:
  void match_inputs() {
    std::vector<const OnnxPort*> ports;
    for (const OnnxPort& port : graph_.inputs) {
      if (!port.type)
        refuse(node_, "the model's input " + in_quotes(port.name) + " is not a tensor of numbers");
      if (!states_.has_input(port.name)) {
        ports.push_back(&port);
      } else {
        ports_.shapes[port.name] = own_shape(port);
      }
    }
    if (ports.empty() || ports.size() > max_input_ports) {
      refuse(node_, "the model has " + counted(ports.size(), "input") +
                        " besides its `state`; a node has from 1 to " +
                        number_text(max_input_ports));
    }
    // A node's first input must be there from the start.
    std::ranges::stable_partition(
        ports, [&](const OnnxPort* port) { return !request_.delayed_inputs.contains(port->name); });
    for (const OnnxPort* port : ports) ports_.inputs.push_back(port->name);
    if (ports.size() > 1 && request_.inputs.contains("in") &&
        std::ranges::count(ports_.inputs, "in") == 0) {
      refuse(node_, "the model has the inputs " + listed(ports_.inputs) +
                        "; connect each by its name, as in " + node_ + "." +
                        printable(ports_.inputs[0]) + ", or feed one from an output with `state`");
    }
    for (const OnnxPort* port : ports) add_input(*port, ports.size() == 1);
  }

  Dims own_shape(const OnnxPort& port) const {
    if (!port.shape)
      refuse(node_, "the model gives no shape for its input " + in_quotes(port.name));
    return with_free_axes(*port.shape, 1);
  }

  // The connections are checked later, so one that is missing or misnamed is no fault here.
  void add_input(const OnnxPort& port, bool is_alone) {
    std::map<std::string, Format> formats = request_.inputs;
    formats.insert(request_.delayed_formats.begin(), request_.delayed_formats.end());
    const auto connected = is_alone ? formats.begin() : formats.find(port.name);
    if (connected == formats.end()) {
      ports_.shapes[port.name] = own_shape(port);
      ports_.samples.push_back(port.type.value_or(Dtype::float32));
      return;
    }
    const Format& format = connected->second;
    const std::optional<Dtype> sample = dtype_of(format.element);
    const std::string takes = "the model's input " + in_quotes(port.name) + " takes ";
    if (!sample || dtype_info(*sample).is_complex || format.varies) {
      refuse(node_, takes + "a fixed count of real numbers, but gets " + format.text());
    }
    const std::optional<Dims> shape = shape_for(port, format.shape);
    if (!shape) {
      refuse(node_, takes + free_shape_text(port.shape.value_or(Dims{})) + ", but gets " +
                        format.text() + "; give records of that `shape`");
    }
    ports_.shapes[port.name] = *shape;
    ports_.samples.push_back(*sample);
  }

  // Outputs that are not connected are not worked out, unless a connection names none that there
  // is.
  void match_outputs() {
    std::vector<std::string> names = names_of(graph_.outputs);
    const auto is_known = [&](const std::string& name) {
      return std::ranges::count(names, name) != 0;
    };
    const bool are_named =
        !request_.outputs.empty() && std::ranges::all_of(request_.outputs, is_known);
    for (const std::string& name : names) {
      const bool is_state = states_.has_output(name);
      if (request_.outputs.contains(name) || (!are_named && !is_state))
        ports_.outputs.push_back(name);
    }
    if (ports_.outputs.empty()) ports_.outputs = names;
    if (ports_.outputs.empty()) refuse(node_, "the model has no output");
  }

  const std::string& node_;
  const OnnxGraph& graph_;
  const StateLinks& states_;
  const CodeRequest& request_;
  ModelPorts ports_;
};

}  // namespace

ModelPorts match_ports(const std::string& node, const OnnxGraph& graph, const StateLinks& states,
                       const CodeRequest& request) {
  return Matcher(node, graph, states, request).match();
}

}  // namespace headrace::detail::model
