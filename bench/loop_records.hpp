// The control loops' matrices and inputs, and their commands in float64.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <span>
#include <vector>

namespace headrace::bench {

struct Controller {
  static constexpr float gain = 0.5;
  static constexpr float leak = 0.0625;
  static constexpr float limit = 1;

  Controller(u32 outputs, u32 inputs);

  // Appends the product that this input must give to `products`.
  void expect(std::span<const float> input);

  u32 rows;
  u32 columns;
  std::vector<float> matrix;
  std::vector<std::vector<double>> products;
};

// Follows one run's integrator, so it must be shown each command in turn.
class CommandChecker {
 public:
  explicit CommandChecker(const Controller& controller)
      : controller_(controller), state_(controller.rows) {}

  bool is_right(u64 number, std::span<const float> commands);

 private:
  const Controller& controller_;
  std::vector<double> state_;
};

struct ServoRecords {
  static constexpr u32 size = 64;

  ServoRecords();

  Controller controller{size, size};
  std::vector<std::vector<float>> inputs;
};

// A Shack-Hartmann sensor's frames. All x slopes come before all y slopes.
struct AoRecords {
  static constexpr u32 pitch = 6;
  static constexpr u32 across = 40;
  static constexpr u32 side = pitch * across;
  static constexpr u32 windows = across * across;

  AoRecords();

  void write(u64 number, u16* slot) const;

  Controller controller{1320, 2 * windows};
  std::vector<std::vector<u16>> frames;
};

}  // namespace headrace::bench
