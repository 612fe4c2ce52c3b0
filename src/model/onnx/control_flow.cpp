// ONNX's branches and loops. A loop is written out, so its course must be known when the model
// loads.
#include <algorithm>

#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Tensors loop(const NodeCall& call) {
  const auto holds = [&](const Tensor& condition) {
    require(call.build.is_constant(condition) && condition.size() == 1,
            "ends on a condition that depends on the data");
    return call.build.values(condition)[0] != 0;
  };
  const Dims counts = call.has_input(0) ? call.known_integers(0) : Dims{max_nodes + 1};
  require(counts.size() == 1, "needs one count of turns");
  Tensors carried{call.has_input(1) ? call.input(1) : call.build.number(1, Dtype::uint8)};
  for (u32 i = 2; i < call.inputs.size(); ++i) carried.push_back(call.input(i));
  std::vector<Tensors> stacks(std::max(call.node.outputs.size() + 1, carried.size()) -
                              carried.size());
  for (i64 turn = 0; turn < counts[0] && (!call.has_input(1) || holds(carried[0])); ++turn) {
    Tensors inputs = carried;
    inputs.insert(inputs.begin(), call.build.number(double(turn), Dtype::int64));
    const Tensors outputs = call.run_graph("body", inputs);
    require(outputs.size() >= carried.size() + stacks.size(), "has a body with too few outputs");
    std::copy_n(outputs.begin(), carried.size(), carried.begin());
    for (u64 i = 0; i < stacks.size(); ++i)
      stacks[i].push_back(unsqueeze(outputs[carried.size() + i], 0));
  }
  carried.erase(carried.begin());
  for (const Tensors& stack : stacks) carried.push_back(concat(stack, 0));
  return carried;
}

Tensors scan(const NodeCall& call) {
  const i64 scanned = call.integer("num_scan_inputs");
  require(call.opset >= 9 && scanned >= 1 && scanned <= i64(call.inputs.size()),
          "needs opset 9, and an input to scan");
  const auto carried = u32(call.inputs.size() - scanned);
  const auto setting = [&](const char* name, u64 index) {
    return call.has(name) && index < call.attribute(name).integers.size()
               ? call.attribute(name).integers[index]
               : 0;
  };
  const auto axis_of = [&](u32 input) {
    return axis_in(setting("scan_input_axes", input - carried), call.input(input).rank());
  };
  Tensors values;
  for (u32 i = 0; i < carried; ++i) values.push_back(call.input(i));
  std::vector<Tensors> stacks(std::max<u64>(call.node.outputs.size(), carried) - carried);
  const i64 turns = call.input(carried).shape[axis_of(carried)];
  for (i64 turn = 0; turn < turns; ++turn) {
    for (u32 i = carried; i < call.inputs.size(); ++i)
      values.push_back(element_along(
          call.input(i), axis_of(i),
          setting("scan_input_directions", i - carried) != 0 ? turns - 1 - turn : turn));
    values = call.run_graph("body", values);
    require(values.size() >= carried + stacks.size(), "has a body with too few outputs");
    for (u64 i = 0; i < stacks.size(); ++i) stacks[i].push_back(unsqueeze(values[carried + i], 0));
    values.resize(carried);
  }
  for (u64 i = 0; i < stacks.size(); ++i) {
    if (setting("scan_output_directions", i) != 0) std::ranges::reverse(stacks[i]);
    const Tensor stack = concat(stacks[i], 0);
    values.push_back(move_axis(stack, 0, axis_in(setting("scan_output_axes", i), stack.rank())));
  }
  return values;
}

// If the condition depends on the data, both branches are worked out.
Tensors branch(const NodeCall& call) {
  const Tensor condition = reshape(call.input(0), {});
  if (call.build.is_constant(condition))
    return call.run_graph(call.known(0)[0] != 0 ? "then_branch" : "else_branch", {});
  Tensors outputs = call.run_graph("then_branch", {});
  const Tensors others = call.run_graph("else_branch", {});
  require(std::ranges::equal(outputs, others, {}, &Tensor::shape, &Tensor::shape),
          "has branches of unlike shapes, and a condition that depends on the data");
  for (u64 i = 0; i < outputs.size(); ++i) outputs[i] = where(condition, outputs[i], others[i]);
  return outputs;
}

}  // namespace

void add_control_flow(Operators& operators) {
  operators["If"] = branch;
  operators["Loop"] = loop;
  operators["Scan"] = scan;
}

}  // namespace headrace::detail::model
