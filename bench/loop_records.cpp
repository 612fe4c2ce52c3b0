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
  const std::vector<double>& errors = controller_.products[number % rotation];
  for (u32 i = 0; i < state_.size(); ++i) {
    state_[i] =
        std::clamp<double>((1 - Controller::leak) * state_[i] - Controller::gain * errors[i],
                           -Controller::limit, Controller::limit);
  }
  return std::ranges::equal(commands, state_,
                            [](double a, double b) { return std::abs(a - b) < 1e-4; });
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

}  // namespace headrace::bench
