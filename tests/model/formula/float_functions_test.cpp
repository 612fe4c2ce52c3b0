// Tests the CPU's float32 functions against the C library's in float64.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "model/expression.hpp"

namespace headrace::test {
namespace {

using detail::model::Op;

// Every magnitude in both signs, the usual range finely, and the edges.
std::vector<float> arguments() {
  std::vector<float> all;
  for (u32 bits = 0; bits < 0x7f800000; bits += 40'009) all.push_back(bit_cast<float>(bits));
  for (u32 step = 0; step < 40'000; ++step) all.push_back(float(step) * 0.00031F);
  all.insert(all.end(), {0.75F, 1, 88.7F, 88.8F, 103.9F, 120, 1000, 1e-45F, 1e-20F, float(infinity),
                         float(not_a_number)});
  for (u64 i = all.size(); i-- > 0;) all.push_back(-all[i]);
  return all;
}

// The second argument is 3.
void expect_close(Op op, double (*exact)(double), double most_units) {
  detail::model::Expression expression;
  const u32 x = expression.operand(0);
  const u32 result = expression.apply(op, x, expression.number(3));
  std::vector<float> tiles(expression.terms.size() * detail::model::tile_size);
  const std::vector<float> all = arguments();
  for (u64 first = 0; first < all.size(); first += detail::model::tile_size) {
    const auto count = u32(std::min<u64>(detail::model::tile_size, all.size() - first));
    std::array<const float*, 3> values{&all[first]};
    evaluate(expression, count, values.data(), tiles.data());
    for (u32 i = 0; i < count; ++i) {
      const double wanted = exact(all[first + i]);
      const float got = values.at(result)[i];
      if (std::isnan(wanted) ? std::isnan(got) : bit_cast<u32>(got) == bit_cast<u32>(float(wanted)))
        continue;
      const double unit = std::ldexp(1.0, std::max(std::ilogb(wanted), -126) - 23);
      ASSERT_TRUE(wanted != 0 && std::isfinite(wanted)) << got << " at " << all[first + i];
      ASSERT_LE(std::abs(got - wanted) / unit, most_units) << "at " << all[first + i];
    }
  }
}

TEST(FloatFunctions, activations_are_within_about_two_units_of_the_last_place) {
  expect_close(Op::exp, [](double x) { return std::exp(x); }, 1.2);
  expect_close(Op::sigmoid, [](double x) { return 1 / (1 + std::exp(-x)); }, 2.5);
  expect_close(Op::tanh, [](double x) { return std::tanh(x); }, 2);
}

TEST(FloatFunctions, the_others_are_within_one) {
  expect_close(Op::log, [](double x) { return std::log(x); }, 0.6);
  expect_close(Op::log2, [](double x) { return std::log2(x); }, 0.6);
  expect_close(Op::log10, [](double x) { return std::log10(x); }, 0.6);
  expect_close(Op::sin, [](double x) { return std::sin(x); }, 0.6);
  expect_close(Op::cos, [](double x) { return std::cos(x); }, 0.6);
  expect_close(Op::atan2, [](double x) { return std::atan2(x, 3); }, 0.6);
  expect_close(Op::hypot, [](double x) { return std::hypot(x, 3); }, 0.6);
}

}  // namespace
}  // namespace headrace::test
