// Generates tones in noise, and works some of their bins out in float64.
#include "spectrum_records.hpp"

#include <cmath>
#include <complex>
#include <numbers>
#include <random>

namespace headrace::bench {
namespace {

// exp(-2 pi i k / length)
std::vector<std::complex<double>> roots_of(u32 length) {
  std::vector<std::complex<double>> roots(length);
  for (u32 k = 0; k < length; ++k) roots[k] = std::polar(1.0, -2 * std::numbers::pi * k / length);
  return roots;
}

i16 with_noise(double signal, std::minstd_rand& random) {
  return i16(signal + double(random() % 2001) - 1000);
}

// The tone's bin, and one of noise.
u32 checked_bin(u32 check) {
  return check % 2 == 0 ? 20 + check * 3 : SpectraRecords::bins - check;
}

}  // namespace

std::vector<float> hann_window(u32 length) {
  std::vector<float> window;
  for (const std::complex<double> root : roots_of(length))
    window.push_back(float(0.5 - 0.5 * root.real()));
  return window;
}

ToneRecords::ToneRecords() {
  const auto roots = roots_of(points);
  std::minstd_rand random(points);
  for (u32 number = 0; number < rotation; ++number) {
    std::vector<i16>& record = records.emplace_back();
    for (u32 i = 0; i < points; ++i) {
      const std::complex<double> z = 3000.0 * std::conj(roots[i * strongest_bin(number) % points]);
      record.insert(record.end(), {with_noise(z.real(), random), with_noise(z.imag(), random)});
    }
  }
}

void ToneRecords::write(u64 number, i16* slot) const {
  write_as_dma(slot, records[number % rotation].data(), 2 * points * sizeof(i16));
}

SpectraRecords::SpectraRecords() {
  const auto roots = roots_of(columns);
  const std::vector<float> window = hann_window(columns);
  std::minstd_rand random(columns);
  for (u32 number = 0; number < rotation; ++number) {
    std::vector<i16>& record = records.emplace_back(rows * columns);
    for (u32 i = 0; i < record.size(); ++i) {
      const double tone = roots[i % columns * checked_bin(i / columns * 2) % columns].real();
      record[i] = with_noise((1000 + 100 * number) * tone, random);
    }
    auto& own = powers.emplace_back();
    for (u32 check = 0; check < own.size(); ++check) {
      std::complex<double> sum;
      for (u32 i = 0; i < columns; ++i) {
        sum += double(window[i]) * record[check / 2 * columns + i] *
               roots[i * checked_bin(check) % columns];
      }
      own.at(check) = std::norm(sum);
    }
  }
}

void SpectraRecords::write(u64 number, i16* slot) const {
  write_as_dma(slot, records[number % rotation].data(), bytes);
}

bool SpectraRecords::is_right(std::span<const u32> numbers, std::span<const float> mean) const {
  std::array<double, 2 * rows> sums{};
  for (const u32 number : numbers) {
    for (u32 check = 0; check < sums.size(); ++check)
      sums[check] += powers[number % rotation][check];
  }
  bool are_right = mean.size() == rows * bins;
  for (u32 check = 0; are_right && check < sums.size(); ++check) {
    const double found = mean[check / 2 * bins + checked_bin(check)];
    are_right = std::abs(found * double(numbers.size()) / sums[check] - 1) < 1e-3;
  }
  return are_right;
}

}  // namespace headrace::bench
