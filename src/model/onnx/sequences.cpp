// ONNX's sequences of tensors, whose lengths and places are known when the model loads.
#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

Tensor sequence_of(Builder& build, Tensors items) {
  for (const Tensor& item : items) {
    require(item.items == nullptr, "puts a sequence into another");
    build.claim({i64{item.rank()} + 8});
  }
  Tensor sequence = build.constant({0}, {});
  sequence.items = std::make_shared<const Tensors>(std::move(items));
  return sequence;
}

const Tensors& items_of(const NodeCall& call) {
  require(call.input(0).items != nullptr, "needs a sequence that is known when the model loads");
  return *call.input(0).items;
}

// Below `limit`. A negative one counts from the sequence's end.
i64 position_in(const NodeCall& call, u32 index, i64 limit) {
  const Dims given = call.known_integers(index);
  const auto length = i64(items_of(call).size());
  require(given.size() == 1 && given[0] >= -length && given[0] < limit,
          "needs one place within a sequence of " + number_text(length));
  return given[0] < 0 ? given[0] + length : given[0];
}

Tensor split_to_sequence(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const u32 axis = axis_in(call.integer("axis", 0), x.rank());
  Dims lengths = call.has_input(1) ? call.known_integers(1) : Dims{1};
  if (!call.has_input(1) || call.input(1).rank() == 0) {
    require(lengths[0] > 0, "has parts with no length");
    lengths = even_parts(x, axis, lengths[0], 0);
  }
  Tensors parts = parts_of(x, axis, lengths);
  if (!call.has_input(1) && call.integer("keepdims", 1) == 0) {
    for (Tensor& part : parts) part = element_along(part, axis, 0);
  }
  return sequence_of(call.build, parts);
}

Tensor concat_from_sequence(const NodeCall& call) {
  Tensors items = items_of(call);
  require(!items.empty(), "joins no tensors");
  const bool stacks = call.integer("new_axis", 0) != 0;
  const u32 axis = axis_in(call.integer("axis"), items[0].rank() + (stacks ? 1 : 0));
  for (Tensor& item : items) item = stacks ? unsqueeze(item, axis) : item;
  return concat(items, axis);
}

}  // namespace

void add_sequences(Operators& operators) {
  using Call = const NodeCall&;
  const auto add = [&](const char* name, auto output) { operators[name] = single(output); };
  add("SequenceEmpty", [](Call call) { return sequence_of(call.build, {}); });
  add("SequenceConstruct", [](Call call) { return sequence_of(call.build, call.all_inputs()); });
  add("SplitToSequence", split_to_sequence);
  add("SequenceInsert", [](Call call) {
    Tensors items = items_of(call);
    const auto length = i64(items.size());
    items.insert(items.begin() + (call.has_input(2) ? position_in(call, 2, length + 1) : length),
                 call.input(1));
    return sequence_of(call.build, std::move(items));
  });
  add("SequenceAt",
      [](Call call) { return items_of(call)[position_in(call, 1, i64(items_of(call).size()))]; });
  add("SequenceLength",
      [](Call call) { return call.build.number(double(items_of(call).size()), Dtype::int64); });
  add("ConcatFromSequence", concat_from_sequence);
}

}  // namespace headrace::detail::model
