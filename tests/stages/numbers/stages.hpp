// Stages that between them use all that `f16` and `Complex` offer.
#pragma once

#include <cmath>
#include <headrace/detail/stage/half_limits.hpp>
#include <headrace/stage.hpp>

namespace headrace::test {

// Gives the result of each operation on the record's two numbers.
struct ComplexArithmetic {
  static constexpr u32 count = 22;
  HEADRACE_FN static u32 output_size(u32 /*size*/) { return count; }

  template <class Team, class T>
  HEADRACE_FN void run(Team team, In<T> in, Out<c128> out) const {
    using Z = typename detail::Choose<is_complex<T>, T, c64>::Type;
    const Z a(in[0]);
    const Z b(in[1]);
    Z compound = a;
    (((compound += b) *= 2) -= 0.5) /= b;
    const Z results[count] = {a + b,
                              a - b,
                              a * b,
                              a / b,
                              -a,
                              a + 2,
                              a - 2.5,
                              a * 3,
                              a / 4,
                              2 + a,
                              2.5 - a,
                              3 * a,
                              4 / a,
                              compound,
                              conj(a),
                              real(a),
                              imag(a),
                              norm(a),
                              abs(a),
                              arg(a),
                              Z::polar(abs(b), arg(b)),
                              Z(a == b, a != 0)};
    for (const u32 i : team.indices(count)) out[i] = results[i];
  }
};

// Likewise.
struct HalfArithmetic {
  static constexpr u32 count = 14;
  HEADRACE_FN static u32 output_size(u32 /*size*/) { return count; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<f16> in, Out<float> out) const {
    using Limits = std::numeric_limits<f16>;
    const f16 a = in[0];
    const f16 b = in[1];
    f16 compound = a;
    (((compound += b) *= 2) -= 0.5) /= b;
    const float results[count] = {a + b,
                                  f16(a + b),
                                  compound,
                                  greater(a, b),
                                  std::sqrt(b),
                                  std::abs(-a),
                                  float(std::isnan(a) || !std::isfinite(b)),
                                  Limits::max(),
                                  Limits::lowest(),
                                  Limits::min(),
                                  Limits::denorm_min(),
                                  Limits::epsilon(),
                                  Limits::infinity(),
                                  Limits::quiet_NaN()};
    for (const u32 i : team.indices(count)) out[i] = results[i];
  }
};

struct Narrow {
  HEADRACE_FN static f16 map(float x) { return x; }
};

struct Description {
  f16 magnitude;
  c64 narrow;
  c128 wide;

  template <class Declare>
  void columns(Declare& declare) const {
    declare(magnitude, "magnitude"), declare(narrow, "narrow"), declare(wide, "wide");
  }
};

struct Describe {
  static constexpr const char* opencl = "void run(Call* call) {}";

  HEADRACE_FN static Description map(float x) { return {std::abs(x), {x, 1}, {2, x}}; }
};

// Leaves out the zeros.
struct NonZero {
  HEADRACE_FN static u32 max_output_size(u32 size) { return size; }

  template <class Team, class T>
  HEADRACE_FN void run(Team team, In<T> in, Out<T> out) const {
    u32 count = 0;
    for (const u32 i : team.share(in.size())) count += in[i] != 0 ? 1 : 0;
    auto [at, total] = team.scan(count);
    out.resize(total);
    for (const u32 i : team.share(in.size())) {
      if (in[i] != 0) out[at++] = in[i];
    }
  }
};

// The sum of all samples so far.
struct Total {
  static constexpr const char* opencl = "void run(Call* call) {}";

  HEADRACE_FN static u32 output_size(u32 /*size*/) { return 1; }
  HEADRACE_FN static u32 kept_size(u32 /*size*/) { return 1; }

  template <class Team, class T>
  HEADRACE_FN void run(Team team, In<T> in, Out<T> out, Kept<T> total) const {
    decltype(+in[0]) part = 0;
    for (const u32 i : team.indices(in.size())) part += in[i];
    part = team.sum(part);
    if (team.rank() == 0) out[0] = total[0] += part;
  }
};

}  // namespace headrace::test
