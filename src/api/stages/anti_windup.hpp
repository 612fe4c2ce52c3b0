// The gain with which a linear system's state follows its limited outputs.
#pragma once

#include <cstdint>
#include <span>

namespace headrace::detail {

// y = c x + d u, and then x = a x + b u. Each matrix lies row by row, and zeros fill a short `d`
// up.
struct LinearSystem {
  std::uint32_t states;
  std::uint32_t inputs;
  std::uint32_t outputs;
  std::span<const double> a;
  std::span<const double> b;
  std::span<const double> c;
  std::span<const double> d;
};

// Fills `gain`, which has a row for each state and a column for each output. Taking its product
// with what limits have cut off the outputs from the next state keeps every state that the outputs
// show from growing behind them.
void find_anti_windup(const LinearSystem& system, std::span<double> gain);

}  // namespace headrace::detail
