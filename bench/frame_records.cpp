// Generates the camera's frames, and checks the spots that are found in them.
#include "frame_records.hpp"

#include <cmath>
#include <random>

#include "dma.hpp"

namespace headrace::bench {
namespace {

std::vector<float> bell_curve(u32 side, double centre) {
  const double sigma = side / 32.0;
  std::vector<float> curve(side);
  for (u32 i = 0; i < side; ++i) curve[i] = float(std::exp(-std::pow((i - centre) / sigma, 2) / 2));
  return curve;
}

}  // namespace

FrameRecords::FrameRecords(u32 pixels_a_side) : side(pixels_a_side), dark(size()), flat(size()) {
  std::minstd_rand random(side);
  std::uniform_real_distribution<float> unit(-1, 1);
  std::normal_distribution<float> read_noise(0, 10);
  std::vector<float> noise(size() + rotation);
  for (float& value : dark) value = 200 + 20 * unit(random);
  for (float& value : flat) value = 1 + unit(random) / 10;
  for (float& value : noise) value = read_noise(random);

  for (u32 number = 0; number < rotation; ++number) {
    const std::vector<float> across = bell_curve(side, side * (2 + unit(random)) / 4);
    const std::vector<float> down = bell_curve(side, side * (2 + unit(random)) / 4);
    std::vector<u16>& frame = frames.emplace_back(size());
    Spot sums{};
    for (u32 y = 0, i = 0; y < side; ++y) {
      for (u32 x = 0; x < side; ++x, ++i) {
        frame[i] = u16(dark[i] + noise[i + number] + 30'000 * flat[i] * across[x] * down[y]);
        const double value = (frame[i] - double(dark[i])) / flat[i];
        if (value > threshold) sums = {sums.x + value * x, sums.y + value * y, sums.flux + value};
      }
    }
    answers.push_back({sums.x / sums.flux, sums.y / sums.flux, sums.flux});
  }
}

void FrameRecords::write(u64 number, u16* slot, u32 first, u32 count) const {
  write_as_dma(slot + first, &frames[number % rotation][first], count * sizeof(u16));
}

bool FrameRecords::is_right(u64 number, Spot spot) const {
  const Spot& answer = answers[number % rotation];
  return std::hypot(spot.x - answer.x, spot.y - answer.y) < 1e-3 &&
         std::abs(spot.flux / answer.flux - 1) < 1e-5;
}

}  // namespace headrace::bench
