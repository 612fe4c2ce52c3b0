// Tests `f16`: its conversions, through `convert`, and its arithmetic.
#include <cmath>
#include <type_traits>

#include "fixture.hpp"

namespace headrace::test {
namespace {

static_assert(sizeof(f16) == 2 && std::is_trivial_v<f16>);
static_assert(AnyNumber<f16> && !Number<f16> && !is_integer<f16> && !is_complex<f16>);
static_assert(is_same<decltype(f16() * f16()), float> && is_same<decltype(f16() * 0.5), double>);

constexpr u32 infinite_bits = 0x7c00;
constexpr u32 sign_bit = 0x8000;

// By IEEE 754's definition, as if the greatest exponent were like any other.
double magnitude_of(u32 bits) {
  const int exponent = int(bits >> 10 & 31);
  return std::ldexp((bits & 0x3ff) + (exponent == 0 ? 0 : 0x400), std::max(exponent, 1) - 25);
}

class Halves : public TypedTest {
 protected:
  // Tries each half, the tie between it and the next, and the closest `Real` on either side of
  // that.
  template <class Real>
  static void expect_rounding(const Step& step) {
    using Limits = std::numeric_limits<Real>;
    std::vector<Real> record;
    Numbers wanted;
    const auto add = [&](Real value, u32 bits) {
      const double half = bits == infinite_bits ? inf : magnitude_of(bits);
      record.insert(record.end(), {value, -value});
      wanted.insert(wanted.end(), {half, -half});
    };
    for (u32 bits = 0; bits < infinite_bits; ++bits) {
      const auto tie = Real((magnitude_of(bits) + magnitude_of(bits + 1)) / 2);
      add(Real(magnitude_of(bits)), bits);
      add(std::nextafter(tie, Real(0)), bits);
      add(tie, bits + bits % 2);
      add(std::nextafter(tie, Limits::max()), bits + 1);
    }
    add(Limits::denorm_min(), 0);
    for (const Real huge : {Real(1e5), Limits::max(), Limits::infinity()}) add(huge, infinite_bits);
    record.push_back(Limits::quiet_NaN());
    wanted.push_back(nan);
    EXPECT_TRUE(same(as_numbers(answer<f16>({step}, record)), wanted));
  }
};
HEADRACE_ON_EVERY_BACKEND(Halves);

TEST_P(Halves, each_becomes_its_exact_value) {
  std::vector<f16> record;
  Numbers wanted;
  for (u32 bits = 0; bits < 2 * sign_bit; ++bits) {
    const u32 rest = bits % sign_bit;
    const double value = rest < infinite_bits    ? magnitude_of(bits)
                         : rest == infinite_bits ? inf
                                                 : nan;
    record.push_back(f16::from_bits(u16(bits)));
    wanted.push_back(bits < sign_bit ? value : -value);
  }
  EXPECT_TRUE(same(as_numbers(converted<float>(record)), wanted));
  EXPECT_TRUE(same(as_numbers(converted<f16>(record)), wanted));
}

TEST_P(Halves, a_double_is_rounded_once_to_the_nearest_with_ties_to_even) {
  expect_rounding<double>({"convert", {{"to", "float16"}}});
}

TEST_P(Halves, a_float_is_rounded_to_the_nearest_with_ties_to_even) {
  expect_rounding<float>({"Narrow"});
}

TEST_P(Halves, they_convert_to_and_from_integers) {
  EXPECT_TRUE(same(
      as_numbers(converted<f16>(std::vector<i64>{4098, -4102, 131038, 131040}, {{"shift", 1}})),
      {2048, -2052, 65504, inf}));
  EXPECT_TRUE(
      same(as_numbers(converted<i8>(std::vector<f16>{1.25, 1.75, -300, nan}, {{"gain", 2}})),
           {2, 4, -128, 0}));
  EXPECT_TRUE(
      says(refusal(row("float16", 8, {{"convert", {{"shift", 1}}}})), "for integers", "`gain`"));
}

TEST_P(Halves, arithmetic_is_in_float_and_only_storing_rounds) {
  EXPECT_TRUE(same(as_numbers(answer<float>({{"HalfArithmetic"}}, std::vector<f16>{2048, 0.25})),
                   {2048.25, 2048, 16384, 2048, 0.5, 2048, 0, 65504, -65504, 0x1p-14, 0x1p-24,
                    0x1p-10, inf, nan}));
}

}  // namespace
}  // namespace headrace::test
