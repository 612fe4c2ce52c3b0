// Draws the networks' weights and inputs, and works their answers out by the definitions.
#include "network_records.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "dma.hpp"

namespace headrace::bench {
namespace {

using Activations = std::vector<double>;

constexpr u32 brightest_pixel = 4095;
// An LSTM forgets, so after this many laps of the records its answers repeat as they do.
constexpr u32 laps_to_settle = 3;

std::vector<float> drawn(std::mt19937& random, u32 count, double deviation) {
  std::normal_distribution<float> normal(0, float(deviation));
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return normal(random); });
  return values;
}

DenseLayer drawn_layer(std::mt19937& random, u32 inputs, u32 outputs, double variance) {
  return {inputs, outputs, drawn(random, inputs * outputs, std::sqrt(variance / inputs)),
          drawn(random, outputs, 0.1)};
}

template <class Sample>
Activations add_record(std::vector<std::vector<std::byte>>& records,
                       const std::vector<Sample>& samples) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(samples));
  records.emplace_back(bytes.begin(), bytes.end());
  return {samples.begin(), samples.end()};
}

Activations convolved(const ConvLayer& layer, const Activations& x) {
  const u32 pooled = layer.pooled_side();
  // Starting each maximum from zero is the ReLU.
  Activations y(layer.outputs());
  for (u32 filter = 0; filter < layer.filters; ++filter) {
    for (u32 row = 0; row < 2 * pooled; ++row) {
      for (u32 column = 0; column < 2 * pooled; ++column) {
        double sum = layer.biases[filter];
        for (u32 tap = 0; tap < layer.channels * 9; ++tap) {
          sum += layer.weights[filter * layer.channels * 9 + tap] *
                 x[(tap / 9 * layer.side + row + tap / 3 % 3) * layer.side + column + tap % 3];
        }
        double& most = y[(filter * pooled + row / 2) * pooled + column / 2];
        most = std::max(most, sum);
      }
    }
  }
  return y;
}

Activations multiplied(const DenseLayer& layer, const Activations& x) {
  Activations y(layer.outputs);
  for (u32 row = 0; row < layer.outputs; ++row) {
    y[row] = std::inner_product(x.begin(), x.end(), &layer.weights[u64{row} * layer.inputs],
                                double(layer.biases[row]));
  }
  return y;
}

struct LstmState {
  Activations output;
  Activations cell;
};

Activations stepped(const LstmLayer& layer, Activations x, LstmState& state) {
  const u32 units = layer.units();
  x.insert(x.end(), state.output.begin(), state.output.end());
  const Activations sums = multiplied(layer.gates, x);
  for (u32 unit = 0; unit < units; ++unit) {
    const auto gate = [&](u32 number) { return 1 / (1 + std::exp(-sums[number * units + unit])); };
    state.cell[unit] = gate(2) * state.cell[unit] + gate(0) * std::tanh(sums[3 * units + unit]);
    state.output[unit] = gate(1) * std::tanh(state.cell[unit]);
  }
  return state.output;
}

Activations answer_of(const NetworkRecords& network, Activations x,
                      std::vector<LstmState>& states) {
  for (const ConvLayer& layer : network.convolutions) x = convolved(layer, x);
  for (u32 i = 0; i < states.size(); ++i) x = stepped(network.lstm[i], x, states[i]);
  for (const DenseLayer& layer : network.dense) {
    x = multiplied(layer, x);
    if (&layer == &network.dense.back()) break;
    for (double& value : x) value = std::max(value, 0.0);
  }
  return x;
}

}  // namespace

NetworkRecords::NetworkRecords(const NetworkShape& shape) {
  // The weights' sizes keep each layer's results near 1.
  std::mt19937 random(shape.dense[0]);
  for (const u32 filters : shape.filters) {
    const bool is_first = convolutions.empty();
    const u32 side = is_first ? frame_side : convolutions.back().pooled_side();
    const u32 channels = is_first ? 1 : convolutions.back().filters;
    const double deviation = std::sqrt(2.0 / (channels * 9)) / (is_first ? brightest_pixel : 1);
    convolutions.push_back({side, channels, filters,
                            drawn(random, filters * channels * 9, deviation),
                            drawn(random, filters, 0.1)});
  }
  std::vector<LstmState> states;
  for (u32 i = 1; i < shape.lstm.size(); ++i) {
    const u32 units = shape.lstm[i];
    lstm.push_back({drawn_layer(random, shape.lstm[i - 1] + units, 4 * units, 1)});
    states.push_back({Activations(units), Activations(units)});
  }
  for (u32 i = 1; i < shape.dense.size(); ++i)
    dense.push_back(drawn_layer(random, shape.dense[i - 1], shape.dense[i], 2));

  samples = lstm.empty() ? dense[0].inputs : lstm[0].inputs();
  if (!convolutions.empty()) samples = frame_side * frame_side;
  std::vector<Activations> inputs;
  while (inputs.size() < rotation) {
    if (convolutions.empty()) {
      inputs.push_back(add_record(records, drawn(random, samples, 1)));
    } else {
      std::vector<u16> frame(samples);
      std::ranges::generate(frame, [&] { return u16(random() % (brightest_pixel + 1)); });
      inputs.push_back(add_record(records, frame));
    }
  }
  for (u32 trip = 1; trip <= rotation * (lstm.empty() ? 1 : laps_to_settle); ++trip)
    answers.push_back(answer_of(*this, inputs[trip % rotation], states));
}

bool NetworkRecords::is_right(u64 trip, std::span<const float> answer) const {
  const u64 last_lap = answers.size() - rotation;
  const u64 place = std::min(trip - 1, last_lap + (trip - 1) % rotation);
  return std::ranges::equal(answer, answers[place], [](double found, double wanted) {
    return std::abs(found - wanted) < 1e-4 * (1 + std::abs(wanted));
  });
}

}  // namespace headrace::bench
