// Uses all of the standard library that stages have. The assertions hold on both processors, so the
// types agree, and the outputs let a test compare the values.
#include <stdint.h>

#include <cstddef>
#include <limits>

#define IS(Type, ...) static_assert(is_same<decltype(__VA_ARGS__), Type>)
#define BOTH_ARE(Type, name, ...) \
  IS(Type, name(__VA_ARGS__));    \
  IS(Type, std::name(__VA_ARGS__))

// clang-format off
#define OF_ONE(EACH)                                                                             \
  EACH(acos) EACH(acosh) EACH(asin) EACH(asinh) EACH(atan) EACH(atanh) EACH(cbrt) EACH(ceil)     \
  EACH(cos) EACH(cosh) EACH(erf) EACH(erfc) EACH(exp) EACH(exp2) EACH(expm1) EACH(fabs)          \
  EACH(floor) EACH(lgamma) EACH(log) EACH(log10) EACH(log1p) EACH(log2) EACH(logb)               \
  EACH(nearbyint) EACH(rint) EACH(round) EACH(sin) EACH(sinh) EACH(sqrt) EACH(tan) EACH(tanh)    \
  EACH(tgamma) EACH(trunc)
#define OF_TWO(EACH)                                                                             \
  EACH(atan2) EACH(copysign) EACH(fdim) EACH(fmax) EACH(fmin) EACH(fmod) EACH(hypot)             \
  EACH(nextafter) EACH(pow) EACH(remainder)
// clang-format on

#define CHECK_ONE(name)        \
  BOTH_ARE(float, name, 1.F);  \
  BOTH_ARE(double, name, 1.0); \
  BOTH_ARE(double, name, 1);   \
  BOTH_ARE(double, name, u8{1});
#define CHECK_TWO(name)             \
  BOTH_ARE(float, name, 1.F, 1.F);  \
  BOTH_ARE(double, name, 1.0, 1.0); \
  BOTH_ARE(double, name, 1.F, 1.0); \
  BOTH_ARE(double, name, 1.0, 1.F); \
  BOTH_ARE(double, name, 1.F, 1);   \
  BOTH_ARE(double, name, 1UL, i16{1});
#define CHECK_GIVES(Type, name) \
  BOTH_ARE(Type, name, 1.F);    \
  BOTH_ARE(Type, name, 1.0);    \
  BOTH_ARE(Type, name, 1)

OF_ONE(CHECK_ONE)
OF_TWO(CHECK_TWO)
CHECK_GIVES(int, ilogb);
CHECK_GIVES(int, fpclassify);
CHECK_GIVES(long, lround);
CHECK_GIVES(long, lrint);
CHECK_GIVES(long long, llround);
CHECK_GIVES(long long, llrint);
CHECK_GIVES(bool, isnan);
CHECK_GIVES(bool, isinf);
CHECK_GIVES(bool, isfinite);
CHECK_GIVES(bool, isnormal);
CHECK_GIVES(bool, signbit);
BOTH_ARE(float, abs, 1.F);
BOTH_ARE(long, abs, 1L);
BOTH_ARE(int, abs, i16{1});
BOTH_ARE(float, fma, 1.F, 1.F, 1.F);
BOTH_ARE(double, fma, 1.F, 1, 1.F);
BOTH_ARE(float, hypot, 1.F, 1.F, 1.F);
BOTH_ARE(float, ldexp, 1.F, 1U);
BOTH_ARE(double, scalbn, 1, 1);
BOTH_ARE(float, scalbln, 1.F, 1);
BOTH_ARE(float, nexttoward, 1.F, 2.0);
IS(float, NAN);
IS(float, INFINITY);
IS(double, HUGE_VAL);
IS(int, UINT16_MAX);
IS(std::uint32_t, UINT32_C(1));
IS(std::int64_t, INT64_MIN);
IS(std::uintmax_t, UINTMAX_MAX);
IS(std::int_fast16_t, INT_FAST16_MAX);
IS(std::size_t, SIZE_MAX);
static_assert(sizeof(int_least16_t) == 2 && sizeof(std::intptr_t) == 8 && int8_t(-1) < 0);
static_assert(INT16_MAX == 32767 && INT32_MIN == -2147483648L && UINT64_MAX + 1 == 0);

template <class T>
using Bounds = std::numeric_limits<T>;
static_assert(Bounds<i16>::min() == INT16_MIN && Bounds<i16>::max() == INT16_MAX);
static_assert(Bounds<i64>::lowest() == INT64_MIN && Bounds<u64>::max() == UINT64_MAX);
static_assert(Bounds<u8>::min() == 0 && Bounds<bool>::max() && Bounds<float>::digits == 24);
static_assert(Bounds<float>::lowest() == -MAXFLOAT && Bounds<double>::infinity() == HUGE_VAL);
static_assert(Bounds<double>::epsilon() == 0x1p-52 && Bounds<float>::min() == 0x1p-126);

// A name that C++20 has only in `std` stays free.
inline float lerp(float a, float b, float t) { return a + t * (b - a); }

struct Standard {
  u32 output_size(u32) const { return 24; }

  template <class Team>
  void run(Team team, In<float> in, Out<double> out) const {
    if (team.rank() != 0) return;
    const float x = in[0];
    const int n = int(in[1]);
    int exponent = 0;
    int quotient = 0;
    float whole = 0;
    double* next = out.data();
    *next++ = M_PI * x;
    *next++ = std::log1p(x);
    *next++ = std::lround(x);
    *next++ = std::pow(x, 0.5);
    *next++ = pow(x, 40 * n);
    *next++ = std::sqrt(2);
    *next++ = abs(-x);
    *next++ = std::atan2(n, x);
    *next++ = std::frexp(n, &exponent);
    *next++ = exponent;
    *next++ = std::modf(x, &whole) + 10 * whole;
    *next++ = std::remquo(7, x, &quotient);
    *next++ = quotient;
    *next++ = std::hypot(n, 4, 12.F);
    *next++ = std::lerp(x, 4, 0.5) + lerp(0, x, 1);
    *next++ = std::signbit(-x) + std::isnan(x * NAN) + std::isinf(-x * INFINITY);
    *next++ = std::fpclassify(x * 1e-40F) == FP_SUBNORMAL;
    *next++ = std::isnormal(n) + std::isless(x, n) + std::isunordered(x, NAN);
    *next++ = std::islessgreater(x, NAN) + std::isgreaterequal(x, n);
    *next++ = std::nexttoward(x, x + 1e-12) > x;
    *next++ = std::min(x, 1.F) + std::max(n, INT16_MAX);
    *next++ = std::ldexp(n, 2);
    using namespace std;
    *next++ = sqrt(n) + fmax(x, n);
    *next++ = isnan(Bounds<float>::quiet_NaN() * x);
  }
};
