// The control loops' matrices and inputs, and their commands in float64.
#pragma once

#include <array>
#include <headrace/detail/stage/half.hpp>
#include <span>
#include <vector>

namespace headrace::bench {

// For each record in turn: the matrix times its input.
using Products = std::vector<std::vector<double>>;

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
  Products products;
};

// Follows one run's integrator, so it must be shown each command in turn.
class CommandChecker {
 public:
  explicit CommandChecker(const Products& products)
      : products_(products), state_(products.at(0).size()) {}

  bool is_right(u64 number, std::span<const float> commands);

 private:
  const Products& products_;
  std::vector<double> state_;
};

// The same for a notch and then a PID controller, in place of the integrator.
class NotchedPidChecker {
 public:
  // A second-order section, with its zeros at about a seventh of the records' rate.
  static constexpr std::array<double, 6> notch{0.95, -1.1875, 0.95, 1, -1.1875, 0.9};
  static constexpr double kp = 0.25;
  static constexpr double ki = 0.125;
  static constexpr double kd = 0.0625;

  explicit NotchedPidChecker(const Products& products)
      : products_(products), elements_(products.at(0).size()) {}

  bool is_right(u64 number, std::span<const float> commands);

 private:
  struct Element {
    std::array<double, 2> delays{};
    double integral = 0;
    double error = 0;
  };

  const Products& products_;
  std::vector<Element> elements_;
  bool has_begun_ = false;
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

// The slopes of an extremely large telescope. Like the matrix they are exact in float16, which is
// what cuBLAS needs.
struct LargeAoRecords {
  static constexpr u32 rows = 4802;
  static constexpr u32 columns = 19078;

  LargeAoRecords();

  void write(u64 number, float* slot) const;

  std::vector<f16> matrix;
  std::vector<std::vector<float>> inputs;
  Products products;
};

}  // namespace headrace::bench
