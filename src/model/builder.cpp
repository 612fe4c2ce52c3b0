// Adds a program's steps, and folds those that have only constants.
#include "model/builder.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "base/memory.hpp"
#include "base/text.hpp"
#include "model/cpu_step.hpp"
#include "model/integers.hpp"

namespace headrace::detail::model {
namespace {

// How many different elements it has, at most.
u64 spread_of(const Tensor& tensor) {
  u64 count = 1;
  for (u32 axis = 0; axis < tensor.rank(); ++axis)
    count *= tensor.strides[axis] != 0 ? tensor.shape[axis] : 1;
  return count;
}

std::vector<Tensor> broadcast_all(std::vector<Tensor> tensors) {
  Dims shape;
  for (const Tensor& tensor : tensors) shape = broadcast_shapes(shape, tensor.shape);
  for (Tensor& tensor : tensors) tensor = broadcast_to(tensor, shape);
  return tensors;
}

Expression applying(Op op, u32 operands) {
  Expression expression;
  Term term{op};
  for (u32 i = 0; i < operands; ++i) term.of.at(i) = expression.operand(i);
  if (op != Op::operand) expression.add(term);
  return expression;
}

// For a tensor whose values are all among those of `source`.
Tensor taken_from(const Tensor& source, Tensor tensor) {
  tensor.is_narrow = source.is_narrow;
  tensor.is_truth = source.is_truth;
  tensor.bound = std::min(tensor.bound, source.bound);
  return tensor;
}

}  // namespace

// At the usual `most_values`, all the operations on constants take about ten seconds.
Builder::Builder(u64 most_values, u64 weights)
    : most_values_(most_values),
      most_constants_(std::max(most_values, weights)),
      tensors_{"tensors", most_values / 8},
      constants_{"constants while it loads",
                 std::min(4 * most_values + 8 * weights, 4 * max_constant_values)},
      claims_{"places in tables while it loads", 16 * most_constants_},
      gathered_{"rearranged values", 4 * most_constants_},
      folding_{"operations on constants", 256 * most_values} {}

void Builder::spend(Allowance& allowance, u64 count) {
  allowance.used += count;
  is_spent_ |= allowance.used > allowance.limit;
  check_limit(allowance.used, allowance.limit, allowance.what);
}

void Builder::check_size(const Dims& shape) const {
  Dims filled = shape;
  std::ranges::replace(filled, 0, 1);
  check_limit(count_of(filled), most_constants_, "values in one tensor");
}

u64 Builder::claim(const Dims& shape) {
  check_size(shape);
  spend(claims_, count_of(shape));
  return count_of(shape);
}

Tensor Builder::new_tensor(const Dims& shape, Dtype type, Buffer buffer) {
  check_size(shape);
  spend(tensors_, 1);
  const u64 size = count_of(shape);
  if (buffer.kind == Buffer::Kind::constant) {
    spend(constants_, size);
  } else {
    check_limit(size, most_values_, "values in one tensor");
    program_.has_doubles |= type == Dtype::float64;
  }
  buffer.size = u32(size);
  program_.buffers.push_back(std::move(buffer));
  is_number_.push_back(0);
  producers_.emplace_back();
  return {u32(program_.buffers.size() - 1), 0, shape, dense_strides(shape), type, this};
}

Tensor Builder::input(const std::string& name, const Dims& shape, Dtype type) {
  Tensor tensor = new_tensor(shape, type, {Buffer::Kind::input});
  program_.inputs.push_back({name, shape, type, tensor.buffer});
  return labelled(tensor, type);
}

// The copy gives each output a buffer of its own, and mostly fuses with the step before.
void Builder::output(const std::string& name, const Tensor& tensor) {
  if (tensor.size() == 0) throw ModelError("gives no values in " + in_quotes(name));
  program_.has_doubles |= may_be_rounded(tensor);
  program_.outputs.push_back({name, tensor.shape, tensor.type, copy(tensor).buffer});
}

Tensor Builder::constant(const Dims& shape, std::vector<double> values, Dtype type) {
  if (values.size() != count_of(shape)) {
    throw ModelError("has " + counted(values.size(), "value") + " for a tensor of " +
                     shape_text(shape));
  }
  const double bound = bound_of(values);
  Tensor tensor = new_tensor(shape, type, {Buffer::Kind::constant, 0, std::move(values)});
  tensor.bound = bound;
  return tensor;
}

Tensor Builder::number(double value, Dtype type) {
  Tensor tensor = constant({}, {value}, type);
  is_number_.back() = 1;
  return tensor;
}

bool Builder::is_constant(const Tensor& tensor) const {
  return tensor.size() == 0 || program_.buffers[tensor.buffer].kind == Buffer::Kind::constant;
}

std::vector<double> Builder::values(const Tensor& tensor) {
  if (!is_constant(tensor)) throw ModelError("has a shape that depends on the data");
  claim(tensor.shape);
  const std::vector<i32> offsets = offsets_of(tensor);
  std::vector<double> all;
  all.reserve(offsets.size());
  for (const i32 offset : offsets) all.push_back(program_.buffers[tensor.buffer].values.at(offset));
  return all;
}

// Always a step, whose results are in row-major order.
Tensor Builder::copy(const Tensor& tensor) {
  Tensor result = new_tensor(tensor.shape, tensor.type, {});
  Step step;
  step.output = result.buffer;
  step.size = u32(tensor.size());
  step.result = {applying(Op::operand, 1),
                 {{tensor.buffer, tensor.offset, whole_layout(tensor), {}}}};
  append(std::move(step));
  return result;
}

Tensor Builder::dense(const Tensor& tensor) {
  return taken_from(tensor, is_constant(tensor)
                                ? constant(tensor.shape, values(tensor), tensor.type)
                                : copy(tensor));
}

Tensor Builder::reshape(const Tensor& tensor, const Dims& shape) {
  if (count_of(shape) != tensor.size())
    throw ModelError("cannot reshape " + shape_text(tensor.shape) + " to " + shape_text(shape));
  if (tensor.size() == 0) return taken_from(tensor, constant(shape, {}, tensor.type));
  check_size(shape);
  const std::optional<Dims> strides = strides_for(shape, whole_layout(tensor));
  if (!strides) return reshape(dense(tensor), shape);
  return taken_from(tensor, {tensor.buffer, tensor.offset, shape, *strides, tensor.type, this});
}

void Builder::append(Step step) {
  // Most steps are element-wise, and fuse away.
  check_limit(program_.steps.size() + 1, 16 * max_steps, "operations");
  // An operator may have set strides itself.
  for (const Operand& operand : step.operands()) {
    const auto [least, most] = operand.span();
    if (least < 0 || most >= program_.buffers[operand.buffer].size)
      throw ModelError("reads past the end of a tensor");
  }
  step.name = name_;
  producers_[step.output] = u32(program_.steps.size());
  program_.steps.push_back(std::move(step));
}

std::vector<double> Builder::fold(const Step& step) const {
  CpuWeights<double> weights;
  const CpuStep<double> cpu_step(program_, step, {0, 0, step.size}, weights);
  std::vector<double> results(step.size);
  cpu_step.run(weights.values.data(), results.data(), allocate_array(cpu_step.work_bytes()).get());
  return results;
}

// The arguments have one shape. The results lie in the order of the rows of a product's constant,
// so that blocks can share those out, and otherwise in that of the largest argument.
Tensor Builder::add_step(Step step, const Expression& expression, std::vector<Tensor> arguments,
                         u32 summed_axes, Dtype type) {
  const Dims shape = arguments[0].shape;
  if (summed_axes > shape.size()) throw ModelError("has too few axes in " + shape_text(shape));
  const auto kept_axes = u32(shape.size() - summed_axes);
  Dims kept(shape.begin(), shape.begin() + kept_axes);
  const u64 depth = count_of({shape.begin() + kept_axes, shape.end()});
  if (count_of(kept) == 0) return constant(kept, {}, type);
  if (depth == 0) {
    const double most = std::numeric_limits<double>::infinity();
    const std::map<Op, double> neutral{
        {Op::add, 0}, {Op::multiply, 1}, {Op::minimum, most}, {Op::maximum, -most}};
    return broadcast_to(number(neutral.at(step.combine), type), kept);
  }
  check_limit(depth, most_constants_, "values in one sum");

  const auto is_known = [&](const Tensor& tensor) { return is_constant(tensor); };
  const bool folds = std::ranges::all_of(arguments, is_known);
  const bool is_layer = summed_axes != 0 && arguments.size() == 2 && is_known(arguments[0]);
  const Tensor guide = std::ranges::max(arguments, {}, [&](const Tensor& tensor) {
    return is_known(tensor) ? 0 : spread_of(tensor);
  });
  Dims order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order.begin(), order.begin() + kept_axes, {}, [&](i64 axis) {
    if (folds) return i64{0};
    if (is_layer) return i64{arguments[0].strides[axis] == 0};
    return guide.strides[axis] == 0 ? std::numeric_limits<i64>::min()
                                    : -std::abs(guide.strides[axis]);
  });

  Computation& computation = summed_axes != 0 ? step.summand : step.result;
  const std::vector<Operand> reaches = std::exchange(computation.operands, {});
  std::vector<u32> places;
  for (Term term : expression.terms) {
    for (u32 i = 0; i < op_info(term.op).arity; ++i) term.of.at(i) = places[term.of.at(i)];
    if (term.reads_operand()) {
      const Tensor tensor = transpose(arguments[term.operand], order);
      const u32 reach = term.op == Op::lookup ? reaches[0].reach : 0;
      if (term.op == Op::operand && is_number_[tensor.buffer] != 0) {
        term = {.number = program_.buffers[tensor.buffer].values[0]};
      } else {
        term.operand = u32(computation.operands.size());
        computation.operands.push_back({tensor.buffer, tensor.offset,
                                        layout_in(tensor, 0, kept_axes),
                                        layout_in(tensor, kept_axes, tensor.rank()), reach});
      }
    }
    places.push_back(computation.expression.add(term));
  }
  if (summed_axes != 0) {
    step.depth = u32(depth);
    step.result.expression.add({Op::total});
  }

  Dims back(kept_axes);
  for (u32 axis = 0; axis < kept_axes; ++axis) {
    kept[axis] = shape[order[axis]];
    back[order[axis]] = axis;
  }
  if (folds) spend(folding_, count_of(shape));
  Tensor result = new_tensor(kept, type, {folds ? Buffer::Kind::constant : Buffer::Kind::computed});
  step.output = result.buffer;
  step.size = u32(result.size());
  const bool has_only_numbers = computation.operands.empty() && step.size == 1;
  append(std::move(step));
  if (folds) {
    std::vector<double> values = fold(program_.steps.back());
    program_.steps.pop_back();
    producers_.back().reset();
    if (type == Dtype::float32) {
      for (double& value : values) value = float(value);
    }
    result.bound = bound_of(values);
    program_.buffers.back().values = std::move(values);
    is_number_.back() = has_only_numbers ? 1 : 0;
  }
  return transpose(result, back);
}

Tensor Builder::apply(Op op, const std::vector<Tensor>& arguments, std::optional<Dtype> type) {
  if (arguments.size() != op_info(op).arity) throw ModelError("has the wrong number of inputs");
  const Tensor& a = arguments[op == Op::where ? 1 : 0];
  const Tensor& b = arguments.back();
  Tensor result = add_step({}, applying(op, op_info(op).arity), broadcast_all(arguments), 0,
                           type.value_or(a.type));
  result.is_truth = compares(op) || (result.type == Dtype::uint8 && (a.is_truth || b.is_truth));
  // Shapes are worked out with the greatest int64 for "no end", and need not be exact there.
  if (op == Op::fmod || (op <= Op::divide && !is_constant(result))) {
    for (const Tensor& argument : arguments) check_exact(argument);
  }
  if (is_constant(result)) return result;
  result.bound = bound_after(op, a.bound, b.bound);
  program_.has_doubles |= shows_rounding(op, a, b);
  return result;
}

void Builder::check_exact(const Tensor& tensor) const {
  if (is_constant(tensor) && holds_integers(tensor) && tensor.bound >= 0x1p53)
    throw ModelError(
        "computes with an integer of 2^53 or more, which Headrace cannot hold exactly");
}

// Gives its bound to a result that combines the elements of `summand`.
Tensor Builder::bounded(Tensor result, Op combine, const Tensor& summand) {
  result.is_truth = summand.is_truth;
  if (is_constant(result)) return result;
  const u64 count = summand.size() / result.size();
  result.bound = combine == Op::add        ? summand.bound * double(count)
                 : combine == Op::multiply ? std::pow(summand.bound, double(count))
                                           : summand.bound;
  program_.has_doubles |= shows_rounding(combine, summand, summand);
  return result;
}

Tensor Builder::reduce(Op combine, const Tensor& tensor, u32 axes) {
  if (axes == 0) return tensor;
  if (axes <= tensor.rank() && count_of({tensor.shape.end() - axes, tensor.shape.end()}) == 1)
    return reshape(tensor, {tensor.shape.begin(), tensor.shape.end() - axes});
  Step step;
  step.combine = combine;
  return bounded(add_step(step, applying(Op::operand, 1), {tensor}, axes, tensor.type), combine,
                 tensor);
}

// A constant comes first.
Tensor Builder::dot(const Tensor& a, const Tensor& b, u32 axes) {
  const std::vector<Tensor> factors =
      broadcast_all(is_constant(b) ? std::vector{b, a} : std::vector{a, b});
  Tensor product = labelled(factors[0], a.type);
  product.bound = bound_after(Op::multiply, a.bound, b.bound);
  return bounded(add_step({}, applying(Op::multiply, 2), factors, axes, a.type), Op::add, product);
}

Tensor Builder::gather(const Dims& shape, const std::vector<Tensor>& sources,
                       const std::vector<Pick>& picks) {
  const Dtype type = sources.at(0).type;
  if (picks.size() != count_of(shape)) throw ModelError("cannot fill " + shape_text(shape));
  spend(gathered_, picks.size());
  Tensor all = sources[0];
  std::vector<Layout> layouts;
  std::vector<u64> sizes;
  for (const Tensor& source : sources) {
    layouts.push_back(whole_layout(source));
    sizes.push_back(source.size());
    all.bound = std::max(all.bound, source.bound);
  }
  std::vector<Place> places;
  places.reserve(picks.size());
  for (const auto [source, index] : picks) {
    if (source >= sources.size() || index >= sizes[source])
      throw ModelError("reads past the end of a tensor");
    const Place place{sources[source].buffer,
                      u32(sources[source].offset + layouts[source].at(index))};
    // What was itself gathered is taken from where that came from.
    const std::optional<u32> step = producers_[place.buffer];
    const bool was_gathered = step && !program_.steps[*step].places.empty();
    places.push_back(was_gathered ? program_.steps[*step].places[place.index] : place);
  }

  const auto kind_at = [&](Place place) { return program_.buffers[place.buffer].kind; };
  const auto value_at = [&](Place place) {
    return program_.buffers[place.buffer].values[place.index];
  };
  if (std::ranges::all_of(places,
                          [&](Place place) { return kind_at(place) == Buffer::Kind::constant; })) {
    std::vector<double> values(places.size());
    std::ranges::transform(places, values.begin(), value_at);
    return taken_from(all, constant(shape, std::move(values), type));
  }
  if (std::ranges::count(places, places[0].buffer, &Place::buffer) == i64(places.size())) {
    std::vector<i32> offsets(places.size());
    std::ranges::transform(places, offsets.begin(), &Place::index);
    const std::optional<Layout> layout = layout_of(offsets);
    if (const std::optional<Dims> strides = layout ? strides_for(shape, *layout) : std::nullopt)
      return taken_from(all, {places[0].buffer, offsets[0], shape, *strides, type, this});
  }

  // A step gathers from one buffer, or else from computed ones, and may fill in one number.
  std::set<u32> buffers;
  for (const Place place : places) buffers.insert(place.buffer);
  const auto fill =
      std::ranges::find_if(buffers, [&](u32 buffer) { return is_number_[buffer] != 0; });
  if (fill != buffers.end()) buffers.erase(fill);
  std::map<u32, u32> copies;
  for (const u32 buffer : buffers) {
    if (buffers.size() > 1 && kind_at({buffer, 0}) != Buffer::Kind::computed)
      copies[buffer] = copy({buffer, 0, {program_.buffers[buffer].size}, {1}, type}).buffer;
  }
  for (Place& place : places)
    place.buffer = copies.contains(place.buffer) ? copies[place.buffer] : place.buffer;
  Tensor result = taken_from(all, new_tensor(shape, type, {}));
  Step step;
  step.output = result.buffer;
  step.size = u32(places.size());
  step.places = std::move(places);
  append(std::move(step));
  return result;
}

Tensor Builder::lookup(const Tensor& table, u32 axis, const Tensor& indices) {
  Tensor first = slice(table, axis, 0, 1);
  check_limit(table.size(), most_values_, "values in a table");
  check_exact(table);
  const i64 reach = (table.shape[axis] - 1) * table.strides[axis];
  if (first.size() != 0 && (reach < 0 || u64(reach) >= most_values_))
    return lookup(dense(table), axis, indices);
  first.shape.erase(first.shape.begin() + axis);
  first.strides.erase(first.strides.begin() + axis);
  Expression expression;
  const u32 given = expression.operand(0);
  const u32 zero = expression.number(0);
  const u32 whole = expression.apply(Op::where, expression.apply(Op::less, zero, given),
                                     expression.apply(Op::trunc, given), zero);
  const u32 index =
      expression.apply(Op::multiply, whole, expression.number(double(table.strides[axis])));
  expression.add({.op = Op::lookup, .of = {index}, .operand = 1});
  Step step;
  step.result.operands.push_back({.reach = u32(reach)});
  return taken_from(table,
                    add_step(step, expression, broadcast_all({indices, first}), 0, table.type));
}

}  // namespace headrace::detail::model
