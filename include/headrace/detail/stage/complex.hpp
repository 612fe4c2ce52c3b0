// `Complex`, the element types complex64 and complex128.
#pragma once

#include <headrace/detail/platform/math.hpp>

namespace headrace {
namespace detail {

template <class T>
concept ComplexNumber = is_float<typename T::value_type> &&
                        sizeof(T) == 2 * sizeof(typename T::value_type) && requires(const T& z) {
                          z.real();
                          z.imag();
                        };

}  // namespace detail

// True of `Complex`, and of a type with its layout and interface, such as `std::complex`.
template <class T>
inline constexpr bool is_complex = detail::ComplexNumber<T>;

// It has the layout of `std::complex`, and is aligned so that the GPU loads it at once. Like a
// float, it has no value until it is given one, so it can be a `__shared__` variable.
//
// Its functions are friends, which only their arguments bring into view. So they take no name from
// a user, and a real operand of any type becomes a `Real`: `z * 0.5` stays in float.
template <class Real>
struct alignas(2 * sizeof(Real)) Complex {
  static_assert(is_float<Real>, "a complex number has parts of float or double");
  using value_type = Real;

  Real re;
  Real im;

  Complex() = default;
  HEADRACE_FN constexpr Complex(Real real_part, Real imaginary_part = 0)
      : re(real_part), im(imaginary_part) {}
  template <detail::ComplexNumber Other>
  HEADRACE_FN constexpr explicit(sizeof(Other) > 2 * sizeof(Real)) Complex(const Other& z)
      : re(Real(z.real())), im(Real(z.imag())) {}

  // `angle` is in radians.
  HEADRACE_FN static Complex polar(Real magnitude, Real angle) {
    return {magnitude * detail::cosine(angle), magnitude * detail::sine(angle)};
  }

  HEADRACE_FN constexpr Real real() const { return re; }
  HEADRACE_FN constexpr Real imag() const { return im; }

  friend HEADRACE_FN constexpr Real real(Complex z) { return z.re; }
  friend HEADRACE_FN constexpr Real imag(Complex z) { return z.im; }
  friend HEADRACE_FN constexpr Complex conj(Complex z) { return {z.re, -z.im}; }
  // The square of `abs`, as in the standard library.
  friend HEADRACE_FN constexpr Real norm(Complex z) { return z.re * z.re + z.im * z.im; }
  friend HEADRACE_FN Real abs(Complex z) { return detail::hypotenuse(z.re, z.im); }
  friend HEADRACE_FN Real arg(Complex z) { return detail::arc_tangent(z.im, z.re); }

  friend HEADRACE_FN constexpr bool operator==(Complex a, Complex b) {
    return a.re == b.re && a.im == b.im;
  }

  friend HEADRACE_FN constexpr Complex operator+(Complex z) { return z; }
  friend HEADRACE_FN constexpr Complex operator-(Complex z) { return {-z.re, -z.im}; }

  friend HEADRACE_FN constexpr Complex operator+(Complex a, Complex b) {
    return {a.re + b.re, a.im + b.im};
  }
  friend HEADRACE_FN constexpr Complex operator-(Complex a, Complex b) {
    return {a.re - b.re, a.im - b.im};
  }
  // The plain formula. Unlike `std::complex`, it spends no branch on making a NaN infinite.
  friend HEADRACE_FN constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Smith's method, since `norm(b)` overflows or vanishes long before `b` does.
  friend HEADRACE_FN constexpr Complex operator/(Complex a, Complex b) {
    if ((b.re < 0 ? -b.re : b.re) < (b.im < 0 ? -b.im : b.im)) {
      a = {a.im, -a.re};
      b = {b.im, -b.re};
    }
    if (b.im == 0) return a / b.re;
    const Real ratio = b.im / b.re;
    return Complex{a.re + a.im * ratio, a.im - a.re * ratio} / (b.re + b.im * ratio);
  }

  friend HEADRACE_FN constexpr Complex operator+(Complex z, Real x) { return {z.re + x, z.im}; }
  friend HEADRACE_FN constexpr Complex operator-(Complex z, Real x) { return {z.re - x, z.im}; }
  friend HEADRACE_FN constexpr Complex operator*(Complex z, Real x) { return {z.re * x, z.im * x}; }
  friend HEADRACE_FN constexpr Complex operator/(Complex z, Real x) { return {z.re / x, z.im / x}; }
  friend HEADRACE_FN constexpr Complex operator+(Real x, Complex z) { return z + x; }
  friend HEADRACE_FN constexpr Complex operator-(Real x, Complex z) { return -z + x; }
  friend HEADRACE_FN constexpr Complex operator*(Real x, Complex z) { return z * x; }
  friend HEADRACE_FN constexpr Complex operator/(Real x, Complex z) { return Complex(x) / z; }

  template <class T>
  HEADRACE_FN constexpr Complex& operator+=(T other) {
    return *this = Complex(*this + other);
  }
  template <class T>
  HEADRACE_FN constexpr Complex& operator-=(T other) {
    return *this = Complex(*this - other);
  }
  template <class T>
  HEADRACE_FN constexpr Complex& operator*=(T other) {
    return *this = Complex(*this * other);
  }
  template <class T>
  HEADRACE_FN constexpr Complex& operator/=(T other) {
    return *this = Complex(*this / other);
  }
};

// NOLINTBEGIN(readability-identifier-naming): these are named as `i64` is.
using c64 = Complex<float>;
using c128 = Complex<double>;
// NOLINTEND(readability-identifier-naming)

}  // namespace headrace
