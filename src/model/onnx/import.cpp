// Walks the nodes that the outputs need, calls each one's operator, and writes functions out.
#include "model/onnx/import.hpp"

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

constexpr i64 oldest_opset = 7;
constexpr i64 newest_opset = 29;
constexpr u64 max_rank = 16;

// Ends a node that depends on one at fault, which has been named.
struct FaultNamed {};

Tensor tensor_of(Builder& build, const OnnxTensor& tensor, const std::string& name) {
  require(tensor.problem.empty(), "needs " + in_quotes(name) + ", which " + tensor.problem);
  require(tensor.shape.size() <= max_rank,
          "needs " + in_quotes(name) + ", which has too many axes");
  Tensor constant = build.constant(tensor.shape, tensor.values, tensor.type);
  constant.is_narrow = tensor.is_narrow;
  constant.is_truth = tensor.is_truth;
  return constant;
}

Tensor constant(const NodeCall& call) {
  require(call.node.attributes.size() == 1, "needs one value");
  const auto& [name, value] = *call.node.attributes.begin();
  if (value.tensor) return tensor_of(call.build, *value.tensor, call.node.name);
  const bool is_real = name.starts_with("value_float");
  require(is_real || name.starts_with("value_int"), "holds text or a sparse tensor");
  const Tensor list = is_real ? call.build.constant({i64(value.reals.size())}, value.reals)
                              : integer_list(call.build, value.integers);
  return name.ends_with('s') ? list : reshape(list, {});
}

const Operators& all_operators() {
  static const Operators all = [] {
    Operators operators{{"Constant", single(constant)}};
    // The quantised ones come last, since they wrap others.
    for (const auto add :
         {add_attention, add_classical, add_control_flow, add_convolutions, add_element_wise,
          add_indexing, add_matrices, add_movers, add_normalisations, add_recurrent, add_reductions,
          add_resize, add_sequences, add_spectra, add_quantised}) {
      add(operators);
    }
    return operators;
  }();
  return all;
}

// A graph in an attribute may read any name around it.
void add_names_read(const OnnxNode& node, std::vector<std::string>& names) {
  names.insert(names.end(), node.inputs.begin(), node.inputs.end());
  for (const auto& [name, attribute] : node.attributes) {
    if (!attribute.graph) continue;
    for (const OnnxNode& inner : attribute.graph->nodes) add_names_read(inner, names);
    for (const OnnxPort& output : attribute.graph->outputs) names.push_back(output.name);
  }
}

// The nodes that these names need, each after those that feed it. Not every exporter sorts them.
// `needed` gets all the names that they read.
std::vector<const OnnxNode*> nodes_for(const OnnxGraph& graph,
                                       const std::vector<std::string>& outputs,
                                       std::set<std::string>& needed) {
  std::map<std::string_view, const OnnxNode*> writers;
  for (const OnnxPort& port : graph.inputs) writers[port.name] = nullptr;
  for (const OnnxNode& node : graph.nodes) {
    for (const std::string& name : node.outputs) {
      if (!name.empty() && !writers.emplace(name, &node).second)
        throw ModelError("gives the name " + in_quotes(name) + " to two tensors");
    }
  }
  std::vector<const OnnxNode*> order;
  std::set<const OnnxNode*> seen{nullptr};
  std::vector<std::pair<const OnnxNode*, std::vector<std::string>>> path{{nullptr, outputs}};
  std::ranges::reverse(path[0].second);
  while (path.size() > 1 || !path[0].second.empty()) {
    std::vector<std::string>& names = path.back().second;
    if (names.empty()) {
      order.push_back(path.back().first);
      path.pop_back();
      continue;
    }
    const auto writer = writers.find(*needed.insert(names.back()).first);
    names.pop_back();
    if (writer == writers.end() || !seen.insert(writer->second).second) continue;
    add_names_read(*writer->second,
                   path.emplace_back(writer->second, std::vector<std::string>()).second);
    std::ranges::reverse(path.back().second);
  }
  return order;
}

class Importer {
 public:
  Importer(const OnnxModel& model, u64 most_values)
      : model_(model),
        build_(most_values, model.weights),
        nodes_{"nodes, with loops written out", std::min<u64>(max_nodes, most_values / 16)},
        bytes_{"bytes of nodes, with loops written out", 16 * most_values} {}

  Program import(const std::vector<Dims>& shapes, const std::vector<std::string>& outputs) && {
    // scikit-learn's exporter names the oldest opset that has the operators which it uses.
    const bool is_too_old = opset_of("") < oldest_opset && !model_.opsets.contains("ai.onnx.ml");
    require(!is_too_old && opset_of("") <= newest_opset,
            "has opset " + number_text(opset_of("")) + "; export it with one from " +
                number_text(oldest_opset) + " to " + number_text(newest_opset));
    Scope scope{model_.graph, nullptr, nullptr, 0};
    for (u64 i = 0; i < shapes.size(); ++i) {
      const OnnxPort& port = model_.graph.inputs[i];
      require(port.type && shapes[i].size() <= max_rank,
              "has the input " + in_quotes(port.name) +
                  ", which is not a tensor of numbers with up to 16 axes");
      require(!scope.tensors.contains(port.name), "has two inputs named " + in_quotes(port.name));
      Tensor input = build_.input(port.name, shapes[i], port.type.value_or(Dtype::float32));
      input.is_truth = port.is_truth;
      scope.tensors[port.name] = input;
    }
    try {
      const Tensors results = run(scope, outputs);
      for (u64 i = 0; i < outputs.size(); ++i) {
        build_.set_name(outputs[i]);
        build_.output(outputs[i], results[i]);
      }
    } catch (const FaultNamed&) {
      std::vector<std::string> lines;
      for (const auto& [problem, nodes] : faults_)
        lines.push_back(joined({nodes.begin(), nodes.end()}, ", ") + ": " + problem);
      throw ModelError("cannot be run. " + joined(lines, "; "));
    }
    return std::move(build_).finish();
  }

 private:
  struct Scope {
    const OnnxGraph& graph;
    Scope* around;
    const OnnxAttributes* arguments;  // of the function that it lies in
    u32 depth;
    std::map<std::string, std::optional<Tensor>> tensors =
        {};  // empty for an input that is left out
    std::set<std::string> spoilt = {};
  };

  i64 opset_of(const std::string& domain) const {
    return model_.opsets.contains(domain) ? model_.opsets.at(domain) : 1;
  }

  std::optional<Tensor> find(Scope& scope, const std::string& name) {
    if (name.empty()) return std::nullopt;
    if (scope.spoilt.contains(name)) throw FaultNamed();
    if (scope.tensors.contains(name)) return scope.tensors[name];
    if (const auto found = scope.graph.initializers.find(name);
        found != scope.graph.initializers.end()) {
      if (!constants_.contains(&found->second))
        constants_[&found->second] = tensor_of(build_, found->second, name);
      return constants_[&found->second];
    }
    require(scope.around != nullptr,
            "needs " + in_quotes(name) + ", which nothing before it gives");
    return find(*scope.around, name);
  }

  Tensors run(Scope& scope, const std::vector<std::string>& outputs) {
    std::set<std::string> needed;
    for (const OnnxNode* node : nodes_for(scope.graph, outputs, needed)) {
      try {
        run_node(scope, *node, needed);
        continue;
      } catch (const ModelError& error) {
        faults_[error.what()].insert(printable(node->key()) + " " + in_quotes(node->name));
      } catch (const FaultNamed&) {  // NOLINT(bugprone-empty-catch): its outputs are spoilt below.
      }
      if (build_.is_spent()) throw FaultNamed();
      scope.spoilt.insert(node->outputs.begin(), node->outputs.end());
    }
    Tensors results;
    for (const std::string& name : outputs) {
      const std::optional<Tensor> result = find(scope, name);
      if (!result) throw ModelError("has an output with no value");
      results.push_back(*result);
    }
    return results;
  }

  Tensors run_inner(Scope scope, const std::vector<std::optional<Tensor>>& inputs) {
    require(scope.depth <= max_nesting,
            "nests its graphs past the limit of " + number_text(max_nesting));
    build_.spend(nodes_, 1);
    build_.spend(bytes_, scope.graph.bytes);
    for (u64 i = 0; i < scope.graph.inputs.size(); ++i)
      scope.tensors[scope.graph.inputs[i].name] = i < inputs.size() ? inputs[i] : std::nullopt;
    std::vector<std::string> outputs;
    for (const OnnxPort& port : scope.graph.outputs) outputs.push_back(port.name);
    return run(scope, outputs);
  }

  static OnnxNode with_arguments(OnnxNode node, const OnnxAttributes* arguments) {
    for (const auto& [name, attribute] : OnnxAttributes(node.attributes)) {
      if (attribute.reference.empty()) continue;
      node.attributes.erase(name);
      if (arguments != nullptr && arguments->contains(attribute.reference))
        node.attributes[name] = arguments->at(attribute.reference);
    }
    return node;
  }

  void run_node(Scope& scope, const OnnxNode& given, const std::set<std::string>& needed) {
    const OnnxNode node = with_arguments(given, scope.arguments);
    const auto function = model_.functions.find(node.key());
    const auto known = all_operators().find(node.key());
    require(function != model_.functions.end() || known != all_operators().end(),
            "Headrace has no such operator");
    build_.spend(nodes_, 1);

    NodeCall call{build_, node, opset_of(node.domain), {}, {}, {}};
    for (const std::string& name : node.inputs) call.inputs.push_back(find(scope, name));
    for (const std::string& name : node.outputs)
      call.wanted.push_back(!name.empty() && needed.contains(name));
    call.run_graph = [&](std::string_view name, const Tensors& inputs) {
      const std::shared_ptr<const OnnxGraph> graph = call.attribute(name).graph;
      require(graph != nullptr, "has no graph in " + std::string(name));
      return run_inner({*graph, &scope, scope.arguments, scope.depth + 1},
                       {inputs.begin(), inputs.end()});
    };
    build_.set_name(node.name);
    Tensors outputs;
    if (function != model_.functions.end()) {
      OnnxAttributes arguments = node.attributes;
      arguments.insert(function->second.defaults.begin(), function->second.defaults.end());
      outputs =
          run_inner({function->second.body, nullptr, &arguments, scope.depth + 1}, call.inputs);
    } else {
      outputs = known->second(call);
    }
    for (u32 i = 0; i < node.outputs.size(); ++i) {
      if (!call.wanted[i]) continue;
      require(i < outputs.size(),
              "Headrace does not give its output " + in_quotes(node.outputs[i]));
      require(outputs[i].rank() <= max_rank,
              "gives a tensor of more than " + number_text(max_rank) + " axes");
      build_.check_size(outputs[i].shape);
      scope.tensors[node.outputs[i]] = outputs[i];
    }
  }

  const OnnxModel& model_;
  Builder build_;
  std::map<const OnnxTensor*, Tensor> constants_;
  std::map<std::string, std::set<std::string>> faults_;  // the nodes with each problem
  Builder::Allowance nodes_;
  Builder::Allowance bytes_;
};

}  // namespace

Program import_onnx(const OnnxModel& model, const std::vector<Dims>& shapes,
                    const std::vector<std::string>& outputs, u64 most_values) {
  return Importer(model, most_values).import(shapes, outputs);
}

}  // namespace headrace::detail::model
