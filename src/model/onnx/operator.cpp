// Reads a node's inputs and attributes, and has the small helpers that all operators use.
#include "model/onnx/operator.hpp"

#include <algorithm>
#include <numeric>

#include "base/text.hpp"

namespace headrace::detail::model {
namespace {

// Lengths and counts stay small enough for their products not to overflow. An end of a slice is
// often the greatest int64, and means the same as this.
constexpr i64 greatest_integer = (i64{1} << 31) - 1;

i64 bounded(double value) {
  return value > 0   ? i64(std::min<double>(value, greatest_integer))
         : value < 0 ? i64(std::max<double>(value, -greatest_integer))
                     : 0;
}

template <class T>
T first_of(const std::vector<T>& values, std::string_view name) {
  require(!values.empty(), "has an attribute " + std::string(name) + " of the wrong kind");
  return values[0];
}

}  // namespace

std::optional<Dtype> type_numbered(i64 number) {
  using enum Dtype;
  static const std::map<i64, Dtype> types{{1, float32},
                                          {2, uint8},
                                          {3, int8},
                                          {4, uint16},
                                          {5, int16},
                                          {6, int32},
                                          {7, int64},
                                          {onnx_bool, uint8},
                                          {10, float16},
                                          {11, float64},
                                          {12, uint32},
                                          {13, uint64},
                                          {onnx_bfloat16, float32},
                                          {21, uint8},
                                          {22, int8}};
  return types.contains(number) ? std::optional(types.at(number)) : std::nullopt;
}

void require(bool condition, const std::string& problem) {
  if (!condition) throw ModelError(problem);
}

u32 axis_in(i64 axis, u32 rank) {
  require(axis >= -i64{rank} && axis < rank,
          "names axis " + number_text(axis) + " of a tensor that has " + number_text(rank));
  return u32(axis < 0 ? axis + rank : axis);
}

const Tensor& NodeCall::input(u32 index) const {
  require(has_input(index), "lacks its input number " + number_text(index + 1));
  return inputs[index].value();
}

Tensors NodeCall::all_inputs() const {
  Tensors all;
  for (u32 i = 0; i < inputs.size(); ++i) all.push_back(input(i));
  return all;
}

std::vector<double> NodeCall::known(u32 index) const {
  if (build.is_constant(input(index))) return build.values(input(index));
  throw ModelError("has a shape or indices that depend on the data, by its input " +
                   in_quotes(node.inputs[index]));
}

Dims NodeCall::known_integers(u32 index) const {
  Dims integers;
  for (const double value : known(index)) integers.push_back(bounded(value));
  return integers;
}

const OnnxAttribute& NodeCall::attribute(std::string_view name) const {
  require(has(name), "lacks the attribute " + std::string(name));
  return node.attributes.find(name)->second;
}

i64 NodeCall::integer(std::string_view name, std::optional<i64> usual) const {
  return usual && !has(name) ? *usual : first_of(integers(name), name);
}

double NodeCall::real(std::string_view name, std::optional<double> usual) const {
  return usual && !has(name) ? *usual : first_of(attribute(name).reals, name);
}

std::string NodeCall::text(std::string_view name, std::optional<std::string> usual) const {
  return usual && !has(name) ? *std::move(usual) : first_of(attribute(name).texts, name);
}

Dims NodeCall::integers(std::string_view name, std::optional<Dims> usual) const {
  if (usual && !has(name)) return *std::move(usual);
  Dims values = attribute(name).integers;
  for (i64& value : values) value = bounded(double(value));
  return values;
}

std::vector<double> NodeCall::reals(std::string_view name,
                                    std::optional<std::vector<double>> usual) const {
  return usual && !has(name) ? *std::move(usual) : attribute(name).reals;
}

std::optional<Dims> NodeCall::list(std::string_view name, u32 index) const {
  if (has(name)) return integers(name);
  return has_input(index) ? std::optional(known_integers(index)) : std::nullopt;
}

Operator single(std::function<Tensor(const NodeCall&)> output) {
  return [output = std::move(output)](const NodeCall& call) { return Tensors{output(call)}; };
}

Tensor compute(Op op, const std::vector<Argument>& arguments) {
  const auto is_tensor = [](const Argument& argument) { return argument.tensor.has_value(); };
  const auto value =
      std::find_if(arguments.begin() + (op == Op::where ? 1 : 0), arguments.end(), is_tensor);
  const Tensor& model = (value != arguments.end() ? *value : arguments[0]).tensor.value();
  Tensors tensors;
  for (const auto& [tensor, number] : arguments)
    tensors.push_back(tensor ? *tensor : model.builder->number(number, model.type));
  return model.builder->apply(op, tensors, compares(op) ? Dtype::uint8 : model.type);
}

Dims counting(i64 count) {
  Dims numbers(count_of({count}));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Tensor integer_list(Builder& build, const Dims& integers) {
  return build.constant({i64(integers.size())}, {integers.begin(), integers.end()}, Dtype::int64);
}

Tensor places_along(const Tensor& tensor, u32 axis) {
  return along_axis(places_in(*tensor.builder, {tensor.shape.at(axis)}), axis, tensor.rank());
}

Tensor places_in(Builder& build, const Dims& shape) {
  return reshape(integer_list(build, counting(i64(build.claim(shape)))), shape);
}

Tensor move_axis(const Tensor& tensor, u32 from, u32 to) {
  Dims order = counting(tensor.rank());
  order.erase(order.begin() + axis_in(from, tensor.rank()));
  order.insert(order.begin() + axis_in(to, tensor.rank()), from);
  return transpose(tensor, order);
}

Tensor element_along(const Tensor& tensor, u32 axis, i64 index) {
  Tensor element = slice(tensor, axis, index, 1);
  element.shape.erase(element.shape.begin() + axis);
  element.strides.erase(element.strides.begin() + axis);
  return element;
}

Tensor along_axis(const Tensor& list, u32 axis, u32 rank) {
  if (list.size() == 1) return reshape(list, {});
  Dims shape(rank, 1);
  shape[axis_in(axis, rank)] = i64(list.size());
  return reshape(list, shape);
}

}  // namespace headrace::detail::model
