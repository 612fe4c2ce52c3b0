// Generates the control loops' inputs, and checks their commands.
#include "loop_records.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "dma.hpp"

namespace headrace::bench {

Controller::Controller(u32 outputs, u32 inputs)
    : rows(outputs), columns(inputs), matrix(u64{outputs} * inputs) {
  std::minstd_rand random(inputs);
  std::uniform_real_distribution<float> unit(-1, 1);
  for (float& value : matrix) value = unit(random) / std::sqrt(float(inputs));
}

void Controller::expect(std::span<const float> input) {
  std::vector<double>& product = products.emplace_back();
  for (const float* row = matrix.data(); product.size() < rows; row += columns) {
    product.push_back(std::transform_reduce(input.begin(), input.end(), row, 0.0, std::plus(),
                                            std::multiplies<double>()));
  }
}

bool CommandChecker::is_right(u64 number, std::span<const float> commands) {
  const std::vector<double>& errors = products_[number % rotation];
  for (u32 i = 0; i < state_.size(); ++i) {
    state_[i] =
        std::clamp<double>((1 - Controller::leak) * state_[i] - Controller::gain * errors[i],
                           -Controller::limit, Controller::limit);
  }
  return std::ranges::equal(commands, state_,
                            [](double a, double b) { return std::abs(a - b) < 1e-4; });
}

bool NotchedPidChecker::is_right(u64 number, std::span<const float> commands) {
  bool are_right = commands.size() == elements_.size();
  for (u32 i = 0; are_right && i < elements_.size(); ++i) {
    Element& own = elements_[i];
    const double x = products_[number % rotation][i];
    const double error = notch[0] * x + own.delays[0];
    own.delays = {notch[1] * x - notch[4] * error + own.delays[1], notch[2] * x - notch[5] * error};
    const double integral = own.integral - ki * error;
    const double wanted = integral - kp * error - (has_begun_ ? kd * (error - own.error) : 0);
    const double command = std::clamp<double>(wanted, -Controller::limit, Controller::limit);
    own.integral = std::clamp(integral + command - wanted, std::min(own.integral, integral),
                              std::max(own.integral, integral));
    own.error = error;
    // Nothing leaks, so the float32 errors' rounding adds up.
    are_right = std::abs(commands[i] - command) < 2e-3;
  }
  has_begun_ = true;
  return are_right;
}

ServoRecords::ServoRecords() {
  std::minstd_rand random(rotation);
  std::uniform_real_distribution<float> unit(-1, 1);
  while (inputs.size() < rotation) {
    std::ranges::generate(inputs.emplace_back(size), [&] { return unit(random); });
    controller.expect(inputs.back());
  }
}

AoRecords::AoRecords() {
  constexpr double centre = (pitch - 1) / 2.0;
  std::minstd_rand random(rotation);
  std::uniform_real_distribution<double> unit(-1, 1);
  std::vector<float> slopes(controller.columns);
  while (frames.size() < rotation) {
    std::vector<u16>& frame = frames.emplace_back(side * side);
    for (u32 window = 0; window < windows; ++window) {
      u16* corner = &frame[(window / across * side + window % across) * pitch];
      const double shift_x = unit(random);
      const double shift_y = unit(random);
      double flux = 0;
      double sum_x = 0;
      double sum_y = 0;
      for (u32 row = 0; row < pitch; ++row) {
        for (u32 column = 0; column < pitch; ++column) {
          const double x = column - centre;
          const double y = row - centre;
          const double apart = (x - shift_x) * (x - shift_x) + (y - shift_y) * (y - shift_y);
          const auto pixel = u16(20 + 10 * unit(random) + 3000 * std::exp(-apart / 2));
          corner[row * side + column] = pixel;
          flux += pixel;
          sum_x += pixel * x;
          sum_y += pixel * y;
        }
      }
      slopes[window] = float(sum_x / flux);
      slopes[windows + window] = float(sum_y / flux);
    }
    controller.expect(slopes);
  }
}

void AoRecords::write(u64 number, u16* slot) const {
  copy_as_dma(slot, frames[number % rotation].data(), side * side);
  finish_dma();
}

// Drawing each weight and multiplying by each input would take many seconds. So a row is a stretch
// of one long series, and an input is a mixture of two.
LargeAoRecords::LargeAoRecords() {
  std::minstd_rand random(columns);
  const auto draw = [&](u32 most, float step) {
    return (float(random() % (2 * most + 1)) - float(most)) * step;
  };
  std::vector<float> series(16 * columns);
  std::ranges::generate(series, [&] { return draw(256, 0x1p-15F); });
  const std::vector<f16> halves(series.begin(), series.end());
  std::array<std::vector<float>, 2> parts;
  for (std::vector<float>& part : parts)
    std::generate_n(std::back_inserter(part), columns, [&] { return draw(32, 0x1p-9F); });

  std::array<std::vector<double>, 2> of_parts;
  matrix.reserve(u64{rows} * columns);
  for (u32 row = 0; row < rows; ++row) {
    const u32 first = u32(random() % (series.size() - columns));
    matrix.insert(matrix.end(), &halves[first], &halves[first + columns]);
    for (u32 k = 0; k < parts.size(); ++k) {
      of_parts.at(k).push_back(std::transform_reduce(parts.at(k).begin(), parts.at(k).end(),
                                                     &series[first], 0.0, std::plus(),
                                                     std::multiplies<double>()));
    }
  }
  for (u32 number = 0; number < rotation; ++number) {
    const auto mixture = [number]<class T>(const std::array<std::vector<T>, 2>& both) {
      const std::array<i32, 2> shares{i32(number % 8) * 2 - 7, i32(number / 8) * 2 - 7};
      std::vector<T> mixed(both[0].size());
      for (u32 i = 0; i < mixed.size(); ++i)
        mixed[i] = T(shares[0]) * both[0][i] + T(shares[1]) * both[1][i];
      return mixed;
    };
    inputs.push_back(mixture(parts));
    products.push_back(mixture(of_parts));
  }
}

void LargeAoRecords::write(u64 number, float* slot) const {
  constexpr u32 in_vectors = columns / 4 * 4;
  const std::vector<float>& input = inputs[number % rotation];
  write_as_dma(slot, input.data(), in_vectors * sizeof(float));
  std::copy(input.begin() + in_vectors, input.end(), slot + in_vectors);
}

}  // namespace headrace::bench
