// Compares times with a straight line, and allows for how they were rounded.
#include "formats/time_column.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/text.hpp"

namespace headrace::detail {

void TimeColumn::add(double time, std::string_view cell, u64 line) {
  times_.push_back(time);
  lines_.push_back(u32(line));
  int digits = 0;
  for (const char c : cell) {
    if (c == 'e' || c == 'E') break;
    if (c >= (digits == 0 ? '1' : '0') && c <= '9') ++digits;
  }
  if (digits == 0 || time == 0 || !std::isfinite(time)) return;
  most_digits_ = std::max(most_digits_, digits);
  finest_place_ = std::min(finest_place_, std::floor(std::log10(std::abs(time))) + 1 - digits);
}

void TimeColumn::finish(StoredArray& array) {
  const std::vector<double> times = std::exchange(times_, {});
  const std::vector<u32> lines = std::exchange(lines_, {});
  if (times.size() < 2 || !array.uneven.empty()) return;
  const double step = (times.back() - times[0]) / double(times.size() - 1);
  if (array.time_step == 0) {
    array.time_step = step;
    array.time_origin = times[0];
  }
  // Times are written with a fixed number of decimals, or of digits.
  const double largest = std::max(std::abs(times[0]), std::abs(times.back()));
  const double rounding =
      std::pow(10, std::max(finest_place_, std::floor(std::log10(largest)) + 1 - most_digits_));
  const auto step_to = [&](std::size_t i) { return times[i] - times[i - 1]; };
  bool is_even = true;
  double least_step = HUGE_VAL;
  std::size_t oddest = 1;
  for (std::size_t i = 1; i < times.size(); ++i) {
    is_even &= std::abs(times[i] - times[0] - double(i) * step) <= rounding + std::abs(step) / 4;
    least_step = std::min(least_step, step_to(i));
    if (std::abs(step_to(i) - step) > std::abs(step_to(oddest) - step)) oddest = i;
  }
  // A rare double step is a missing row, though rounding could in theory explain it.
  const bool lacks_row = step > 0 && step < 1.1 * least_step && step_to(oddest) > 1.75 * least_step;
  if (is_even && !lacks_row) return;
  array.uneven = "at line " + number_text(lines[oddest]) + " its time goes from " +
                 number_text(times[oddest - 1]) + " to " + number_text(times[oddest]);
}

}  // namespace headrace::detail
