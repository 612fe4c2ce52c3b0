// Tests `Complex` against `std::complex`, in which the host gives and takes its records here.
#include <gmock/gmock.h>

#include <complex>
#include <type_traits>

#include "fixture.hpp"

namespace headrace::test {
namespace {

using Single = std::complex<float>;
using Double = std::complex<double>;
using testing::ElementsAre;

static_assert(sizeof(c64) == 8 && alignof(c64) == 8 && std::is_trivial_v<c64>);
static_assert(sizeof(c128) == 16 && alignof(c128) == 16);
static_assert(dtype_of<Single>() == Dtype::complex64 && dtype_of<Double>() == Dtype::complex128);
static_assert(is_same<RealOf<c64>, float> && is_same<RealOf<i16>, i16> && !Number<c64>);
static_assert(is_same<decltype(c64() * 0.5), c64> && is_same<decltype(c64() * c128()), c128>);
static_assert(std::is_convertible_v<Single, c128> && !std::is_convertible_v<c128, c64>);
static_assert(c64(1, 2) * c64(3, 4) == c64(-5, 10));

class ComplexNumbers : public TypedTest {
 protected:
  template <class Real>
  static void expect_arithmetic(double tolerance) {
    using Z = std::complex<Real>;
    const headrace::Run run(row(name_of<Z>(), 2, {{"ComplexArithmetic"}}), options());
    for (const auto& record :
         {std::vector<Z>{{3, -4}, {2, 0.5}}, std::vector<Z>{{-1, 0}, {0.25, -7}},
          std::vector<Z>{{0, 2}, {0, 2}}}) {
      const Double a = record[0];
      const Double b = record[1];
      const std::vector<Double> wanted{a + b,   a - b,
                                       a * b,   a / b,
                                       -a,      a + 2.,
                                       a - 2.5, a * 3.,
                                       a / 4.,  2. + a,
                                       2.5 - a, 3. * a,
                                       4. / a,  ((a + b) * 2. - 0.5) / b,
                                       conj(a), real(a),
                                       imag(a), norm(a),
                                       abs(a),  arg(a),
                                       b,       Double(a == b ? 1 : 0, 1)};
      const std::vector<Double> got = answer<Double>(run, record);
      ASSERT_EQ(got.size(), wanted.size());
      for (u32 i = 0; i < got.size(); ++i) {
        EXPECT_LE(abs(got[i] - wanted[i]), tolerance * abs(wanted[i])) << i << " of " << a << b;
      }
    }

    const Real huge = std::numeric_limits<Real>::max() / 64;
    const auto got = answer<Double>(run, std::vector<Z>{{3 * huge, 4 * huge}, {huge, -huge}});
    constexpr u32 quotient = 3;
    constexpr u32 magnitude = 18;
    EXPECT_LE(abs(got.at(quotient) - Double(-0.5, 3.5)), 4 * tolerance);
    EXPECT_NEAR(got.at(magnitude).real() / huge, 5, 5 * tolerance);
  }
};
HEADRACE_ON_EVERY_BACKEND(ComplexNumbers);

TEST_P(ComplexNumbers, arithmetic_agrees_with_the_standard_library_and_does_not_overflow_early) {
  expect_arithmetic<float>(1e-6);
  expect_arithmetic<double>(2e-15);
}

TEST_P(ComplexNumbers, a_real_number_converts_to_the_real_part) {
  EXPECT_THAT(
      converted<Single>(std::vector<i16>{-6, 9}, {{"shift", 1}, {"gain", 0.5}, {"offset", 1}}),
      ElementsAre(Single(-0.5, 0), Single(3, 0)));
  EXPECT_THAT(converted<Double>(std::vector<f16>{0.25, inf}),
              ElementsAre(Double(0.25, 0), Double(inf, 0)));
}

TEST_P(ComplexNumbers, the_gain_scales_both_parts_and_the_offset_moves_the_real_one) {
  const Settings settings{{"gain", 0.1}, {"offset", 1}};
  EXPECT_THAT(converted<Double>(std::vector<Single>{{3, -7}}, settings),
              ElementsAre(Double(3 * 0.1 + 1, -7 * 0.1)));
  EXPECT_THAT(converted<Single>(std::vector<Double>{{10, 1e300}}, settings),
              ElementsAre(Single(2, float(inf))));
}

TEST_P(ComplexNumbers, convert_drops_no_imaginary_part) {
  for (const char* to : {"int16", "float16", "float64"}) {
    EXPECT_TRUE(says(refusal(row("complex64", 8, {{"convert", {{"to", to}}}})), "imaginary part",
                     "abs(z)"));
  }
  EXPECT_TRUE(
      says(refusal(row("complex128", 8, {{"convert", {{"to", "complex64"}, {"shift", 1}}}})),
           "for integers", "`gain`"));
}

}  // namespace
}  // namespace headrace::test
