// ONNX's RNN, GRU and LSTM, written out for each time step. A unit's gates lie side by side, so the
// block that works them out also updates the unit, and only the new state is exchanged.
#include <algorithm>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

// ONNX Runtime's own, which rounds whatever it multiplies by its weights.
constexpr const char* quantised_lstm = "DynamicQuantizeLSTM";

// One direction of a layer. Its tensors have the axes batch, unit and gate.
class Cell {
 public:
  Cell(const NodeCall& call, u32 direction, i64 gates, std::vector<std::string> activations)
      : call_(call),
        direction_(direction),
        gates_(gates),
        units_(call.input(2).shape.back()),
        activations_(std::move(activations)) {}

  // The input's part of each gate, for all time steps at once.
  Tensor from_input(const Tensor& x) const { return plus_bias(times(by_unit(1), x), 0, 0, gates_); }

  // Each gives the next state from the input's part and the state before.
  Tensors simple(const Tensor& fed, const Tensors& state) const {
    return {activated(0, element_along(from_state(state[0], 0, 1) + fed, 2, 0))};
  }

  Tensors gated(const Tensor& fed, const Tensors& state) const {
    const Tensor& h = state[0];
    const bool is_linear_first = call_.integer("linear_before_reset", 0) != 0;
    const Tensor own = from_state(h, 0, is_linear_first ? 3 : 2);
    const auto gate = [&](i64 index) {
      return activated(0, element_along(own, 2, index) + element_along(fed, 2, index));
    };
    const Tensor update = gate(0);
    const Tensor past = is_linear_first ? gate(1) * element_along(own, 2, 2)
                                        : element_along(from_state(gate(1) * h, 2, 1), 2, 0);
    return {(1 - update) * activated(1, past + element_along(fed, 2, 2)) + update * h};
  }

  // ONNX's order of gates is input, output, forget and cell.
  Tensors long_short(const Tensor& fed, const Tensors& state) const {
    const Tensor sums = from_state(state[0], 0, 4) + fed;
    const auto gate = [&](i64 index, const Tensor& cell) {
      const Tensor sum = element_along(sums, 2, index);
      return activated(
          0, call_.has_input(7) ? sum + cell * slice(own_part(7), 0, index * units_, units_) : sum);
    };
    const Tensor input = gate(0, state[1]);
    const Tensor forget = call_.integer("input_forget", 0) != 0 ? 1 - input : gate(2, state[1]);
    const Tensor cell = forget * state[1] + input * activated(1, element_along(sums, 2, 3));
    return {gate(1, cell) * activated(2, cell, false), cell};
  }

 private:
  Tensor own_part(u32 input) const { return element_along(call_.input(input), 0, direction_); }

  Tensor by_unit(u32 input) const {
    const Tensor weights = own_part(input);
    return transpose(reshape(weights, {gates_, units_, weights.shape[axis_in(1, weights.rank())]}),
                     {1, 0, 2});
  }

  Tensor times(const Tensor& weights, const Tensor& given) const {
    const Tensor x = call_.node.type == quantised_lstm ? rounded_to_bytes(given) : given;
    require(weights.shape.back() == x.shape.back(),
            "has weights that do not suit " + shape_text(x.shape));
    return call_.build.dot(unsqueeze(unsqueeze(x, x.rank() - 1), x.rank() - 1), weights, 1);
  }

  Tensor plus_bias(const Tensor& sums, i64 half, i64 first, i64 count) const {
    if (!call_.has_input(3)) return sums;
    return sums + slice(transpose(element_along(reshape(own_part(3), {2, gates_, units_}), 0, half),
                                  {1, 0}),
                        1, first, count);
  }

  Tensor from_state(const Tensor& h, i64 first, i64 count) const {
    return plus_bias(times(slice(by_unit(2), 1, first, count), h), 1, first, count);
  }

  // Each function takes the next of the parameters, if it has any.
  Tensor activated(u64 index, const Tensor& x, bool is_clipped = true) const {
    const std::vector<double> all_alphas = call_.reals("activation_alpha", std::vector<double>());
    const std::vector<double> all_betas = call_.reals("activation_beta", std::vector<double>());
    std::span<const double> alphas(all_alphas);
    std::span<const double> betas(all_betas);
    const std::vector<std::string>& names =
        call_.has("activations") ? call_.attribute("activations").texts : activations_;
    if (names.size() >= (direction_ + 1) * activations_.size())
      index += direction_ * activations_.size();
    require(index < names.size(), "names too few activations");
    for (u64 i = 0; i < index && alphas.size() + betas.size() != 0; ++i)
      activate(names[i], call_.build.number(0), alphas, betas);
    return activate(
        names[index],
        is_clipped && call_.has("clip") ? clip(x, -call_.real("clip"), call_.real("clip")) : x,
        alphas, betas);
  }

  const NodeCall& call_;
  u32 direction_;
  i64 gates_;
  i64 units_;
  std::vector<std::string> activations_;  // the defaults
};

struct Kind {
  i64 gates;
  u32 states;
  std::vector<std::string> activations;
  Tensors (Cell::*next)(const Tensor&, const Tensors&) const;
};

Tensors run_layer(const NodeCall& call, const Kind& kind) {
  const std::string direction = call.text("direction", "forward");
  require(direction == "forward" || direction == "reverse" || direction == "bidirectional",
          "has the unknown direction " + in_quotes(direction));
  require(call.input(0).rank() == 3 && call.input(2).rank() == 3,
          "needs an input and weights of three axes");
  const bool is_batch_first = call.integer("layout", 0) != 0;
  const auto batch_second = [&](const Tensor& tensor) {
    return is_batch_first ? transpose(tensor, {1, 0, 2}) : tensor;
  };
  const Tensor x = batch_second(call.input(0));
  const i64 steps = x.shape[0];
  require(steps >= 1 && steps <= max_steps,
          "needs from 1 to " + number_text(max_steps) + " time steps");
  const Dims state_shape{x.shape[1], call.input(2).shape[2]};
  const bool may_end_early =
      call.has_input(4) &&
      !(call.build.is_constant(call.input(4)) && call.known_integers(4) == Dims(x.shape[1], steps));

  std::vector<Tensors> outputs(1 + kind.states);  // each by direction
  for (u32 own = 0; own < (direction == "bidirectional" ? 2 : 1); ++own) {
    const Cell cell(call, own, kind.gates, kind.activations);
    Tensors state;
    for (u32 i = 5; i < 5 + kind.states; ++i)
      state.push_back(broadcast_to(call.has_input(i)
                                       ? element_along(batch_second(call.input(i)), 0, own)
                                       : call.build.number(0, x.type),
                                   state_shape));
    const Tensor fed = cell.from_input(x);
    Tensors results(steps);
    for (const i64 turn : counting(steps)) {
      const i64 time = own == 1 || direction == "reverse" ? steps - 1 - turn : turn;
      Tensors next = (cell.*kind.next)(element_along(fed, 0, time), state);
      for (Tensor& tensor : next) tensor.type = x.type;
      results[time] = next[0];
      if (may_end_early) {
        const Tensor goes_on = less_than(double(time), reshape(call.input(4), {x.shape[1], 1}));
        results[time] = where(goes_on, next[0], 0);
        for (u32 i = 0; i < kind.states; ++i) next[i] = where(goes_on, next[i], state[i]);
      }
      results[time] = unsqueeze(unsqueeze(results[time], 0), 0);
      state = next;
    }
    outputs[0].push_back(concat(results, 0));
    for (u32 i = 0; i < kind.states; ++i) outputs[i + 1].push_back(unsqueeze(state[i], 0));
  }
  const Tensor all = concat(outputs[0], 1);
  Tensors joined{is_batch_first ? move_axis(all, 2, 0) : all};
  for (u32 i = 1; i <= kind.states; ++i) joined.push_back(batch_second(concat(outputs[i], 0)));
  return joined;
}

}  // namespace

void add_recurrent(Operators& operators) {
  using Call = const NodeCall&;
  operators["RNN"] = [](Call call) { return run_layer(call, {1, 1, {"Tanh"}, &Cell::simple}); };
  operators["GRU"] = [](Call call) {
    return run_layer(call, {3, 1, {"Sigmoid", "Tanh"}, &Cell::gated});
  };
  operators["LSTM"] = [](Call call) {
    return run_layer(call, {4, 2, {"Sigmoid", "Tanh", "Tanh"}, &Cell::long_short});
  };
  operators[std::string("com.microsoft.") + quantised_lstm] = [plain =
                                                                   operators["LSTM"]](Call call) {
    NodeCall real = call;
    for (const u32 index : {1, 2}) {
      const Tensor weights = labelled(transpose(call.input(index), {0, 2, 1}), Dtype::float32);
      const auto by_row = [&](u32 input) {
        return reshape(call.input(input),
                       {weights.shape[0], call.input(input).rank() == 2 ? weights.shape[1] : 1, 1});
      };
      real.inputs[index] = (weights - by_row(7 + 2 * index)) * by_row(6 + 2 * index);
    }
    return plain(real);
  };
}

}  // namespace headrace::detail::model
