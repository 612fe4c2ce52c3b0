// Reads a ModelProto with protozero. The numbers of the fields are those of onnx.proto.
#include "base/text.hpp"
#include "model/onnx/read_tensor.hpp"

namespace headrace::detail::model {
namespace {

std::string domain_in(protozero::pbf_reader& field) {
  const std::string_view domain = bytes_in(field);
  return std::string(domain == "ai.onnx" ? "" : domain);
}

// A length that is named, left out or 0 is free.
Dims shape_in(protozero::pbf_reader message) {
  Dims shape;
  while (message.next(1)) {
    i64& length = shape.emplace_back(-1);
    for (protozero::pbf_reader axis = message_in(message); axis.next(1);) {
      const i64 given = integer_in(axis);
      length = given > 0 ? given : -1;
    }
  }
  return shape;
}

OnnxPort port_in(protozero::pbf_reader message) {
  OnnxPort port;
  for (protozero::pbf_reader names = message; names.next(1);) port.name = bytes_in(names);
  if (!message.next(2)) return port;
  protozero::pbf_reader type = message_in(message);
  if (!type.next(1)) return port;
  for (protozero::pbf_reader tensor = message_in(type); tensor.next();) {
    switch (tensor.tag()) {
      case 1: {
        const i64 number = integer_in(tensor);
        if (number < onnx_bfloat16) port.type = type_numbered(number);
        port.is_truth = number == onnx_bool;
        break;
      }
      case 2: port.shape = shape_in(message_in(tensor)); break;
      default: tensor.skip();
    }
  }
  return port;
}

class ModelReader {
 public:
  explicit ModelReader(const std::string& folder) : tensors_(folder, model_.data_files) {}

  OnnxModel read(protozero::pbf_reader message) && {
    bool has_graph = false;
    while (message.next()) {
      switch (message.tag()) {
        case 7: model_.graph = graph_in(message_in(message), 0), has_graph = true; break;
        case 8: add_opset(message_in(message)); break;
        case 25: add_function(message_in(message)); break;
        default: message.skip();
      }
    }
    if (!has_graph || model_.opsets.empty()) throw protozero::end_of_buffer_exception();
    model_.weights = tensors_.values();
    return std::move(model_);
  }

 private:
  void add_opset(protozero::pbf_reader message) {
    std::string domain;
    for (protozero::pbf_reader names = message; names.next(1);) domain = domain_in(names);
    while (message.next(2)) model_.opsets.try_emplace(domain, integer_in(message));
  }

  void add_function(protozero::pbf_reader message) {
    OnnxNode caller;
    OnnxFunction function;
    function.body.bytes = message.length() + tensors_.bytes();
    std::string overload;
    while (message.next()) {
      switch (message.tag()) {
        case 1: caller.type = bytes_in(message); break;
        case 4: function.body.inputs.emplace_back().name = bytes_in(message); break;
        case 5: function.body.outputs.emplace_back().name = bytes_in(message); break;
        case 7: function.body.nodes.push_back(node_in(message_in(message), 0)); break;
        case 9: add_opset(message_in(message)); break;
        case 10: caller.domain = domain_in(message); break;
        case 11: function.defaults.insert(attribute_in(message_in(message), 0)); break;
        case 13: overload = bytes_in(message); break;
        default: message.skip();
      }
    }
    function.body.bytes -= tensors_.bytes();
    if (!overload.empty()) caller.type += ":" + overload;
    model_.functions[caller.key()] = std::move(function);
  }

  OnnxGraph graph_in(protozero::pbf_reader message, u32 depth) {
    if (depth > max_nesting)
      throw ModelError("nests its graphs past the limit of " + number_text(max_nesting));
    OnnxGraph graph;
    graph.bytes = message.length() + tensors_.bytes();
    while (message.next()) {
      switch (message.tag()) {
        case 1: graph.nodes.push_back(node_in(message_in(message), depth)); break;
        case 5: graph.initializers.insert(tensors_.read(message_in(message))); break;
        case 11: graph.inputs.push_back(port_in(message_in(message))); break;
        case 12: graph.outputs.push_back(port_in(message_in(message))); break;
        case 15: throw ModelError("has sparse weights; export it with dense ones");
        default: message.skip();
      }
      if (graph.inputs.size() + graph.outputs.size() > max_nodes)
        throw protozero::end_of_buffer_exception();
    }
    graph.bytes -= tensors_.bytes();
    std::erase_if(graph.inputs,
                  [&](const OnnxPort& port) { return graph.initializers.contains(port.name); });
    return graph;
  }

  OnnxNode node_in(protozero::pbf_reader message, u32 depth) {
    if (++nodes_ > max_nodes)
      throw ModelError("has more than the limit of " + number_text(max_nodes) + " nodes");
    OnnxNode node;
    std::string overload;
    while (message.next()) {
      switch (message.tag()) {
        case 1: node.inputs.emplace_back(bytes_in(message)); break;
        case 2: node.outputs.emplace_back(bytes_in(message)); break;
        case 3: node.name = bytes_in(message); break;
        case 4: node.type = bytes_in(message); break;
        case 5: node.attributes.insert(attribute_in(message_in(message), depth)); break;
        case 7: node.domain = domain_in(message); break;
        case 8: overload = bytes_in(message); break;
        default: message.skip();
      }
    }
    if (!overload.empty()) node.type += ":" + overload;
    if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs[0];
    return node;
  }

  std::pair<std::string, OnnxAttribute> attribute_in(protozero::pbf_reader message, u32 depth) {
    std::string name;
    OnnxAttribute attribute;
    i64 kind = 0;
    while (message.next()) {
      switch (message.tag()) {
        case 1: name = bytes_in(message); break;
        case 2:
        case 7: add_floats(message, attribute.reals); break;
        case 3:
        case 8: add_integers(message, attribute.integers); break;
        case 4:
        case 9: attribute.texts.emplace_back(bytes_in(message)); break;
        case 5:
          attribute.tensor =
              std::make_shared<OnnxTensor>(tensors_.read(message_in(message)).second);
          break;
        case 6:
          attribute.graph = std::make_shared<OnnxGraph>(graph_in(message_in(message), depth + 1));
          break;
        case 20: kind = integer_in(message); break;
        case 21: attribute.reference = bytes_in(message); break;
        default: message.skip();
      }
    }
    // Writers that follow proto3 leave out a number that is 0.
    if (kind == 1) attribute.reals.resize(1);
    if (kind == 2) attribute.integers.resize(1);
    return {name, std::move(attribute)};
  }

  OnnxModel model_;
  TensorReader tensors_;
  u32 nodes_ = 0;
};

}  // namespace

OnnxModel read_onnx(std::string_view bytes, const std::string& folder) try {
  if (bytes.starts_with("version https://git-lfs"))
    throw ModelError("is only a pointer of Git LFS; fetch the model itself");
  if (bytes.starts_with("PK\3\4") || bytes.starts_with("\x80\2") || bytes.starts_with("\x89HDF"))
    throw ModelError("is a framework's own file, and not ONNX; export the model to ONNX");
  return ModelReader(folder).read({bytes.data(), bytes.size()});
} catch (const protozero::exception&) {
  throw ModelError("is not an ONNX model, or is damaged or cut short");
}

}  // namespace headrace::detail::model
