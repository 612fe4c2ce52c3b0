// The records of the spectral workloads, and what their spectra must show.
#pragma once

#include <array>
#include <headrace/detail/platform/arithmetic.hpp>
#include <span>
#include <vector>

#include "dma.hpp"

namespace headrace::bench {

// SciPy's periodic Hann window.
std::vector<float> hann_window(u32 length);

// I/Q pairs of a tone in noise.
struct ToneRecords {
  static constexpr u32 points = 4096;

  ToneRecords();

  void write(u64 number, i16* slot) const;
  static u32 strongest_bin(u64 number) { return u32(number % rotation * 61 + 5); }

  std::vector<std::vector<i16>> records;
};

// Rows of real samples, each with a tone in noise.
struct SpectraRecords {
  static constexpr u32 rows = 64;
  static constexpr u32 columns = 1024;
  static constexpr u32 bins = columns / 2 + 1;
  static constexpr u32 averaged = 64;
  static constexpr u64 bytes = u64{rows} * columns * sizeof(i16);

  SpectraRecords();

  void write(u64 number, i16* slot) const;

  // Checks two bins of each row of a mean over these records. Checking all would take longer than
  // the link does.
  bool is_right(std::span<const u32> numbers, std::span<const float> mean) const;

  std::vector<std::vector<i16>> records;
  std::vector<std::array<double, 2 * rows>> powers;
};

}  // namespace headrace::bench
