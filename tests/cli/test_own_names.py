"""A user's header may declare names that Headrace, or another header, also has."""

from support import RECORDS, OnGpu, chain
from test_compilers import OWN, CompilerCase

NEIGHBOUR = """\
#ifndef PARTS_HPP
#define PARTS_HPP
#include <cstdint>
struct Complex { std::int16_t re, im; };
typedef struct { int first; } Range;
enum { infinity = 100 };
#endif
"""
# `Add` adds 111, and `Gate` 5.
CLASHING = """\
#include <cmath>
#include <headrace/stages/cfd.hpp>
#ifndef __CUDACC_RTC__
#include <vector>
#endif
#include "parts.hpp"
using namespace headrace;

struct Shape { int sides = 4; };
struct Exchange { int rate = 2; };
inline double lesser(double a, double b) { return a + b; }
inline float sqrt(Complex z) { return sqrt(float(z.re * z.im)); }
template <class T> constexpr int bonus = 0;
template <> constexpr int bonus<Shape> = 1;

struct Add {
  template <class Team>
  void run(Team team, In<i16> in, Out<i16> out, headrace::Shape record) const {
    const Range range{headrace::lesser(1, int(record.columns))};
    for (auto i : team.indices(in.size())) {
      out[i] = in[i] + lesser(Shape{}.sides, Exchange{}.rate) + sqrt(Complex{1, 9}) + range.first +
               infinity + greater(bonus<Shape>, 0);
    }
  }
};
template <class T>
struct Gate { i16 map(i16 x) const { return x + 1 + T{}.sides; } };
"""
# Has a name of Headrace's too, but means nothing within a namespace.
GLOBAL = """\
#include <limits>
struct Half { i16 value; };
template <> struct std::numeric_limits<Half> { static constexpr i16 digits = 1; };
inline i16 one() { return std::numeric_limits<Half>::digits; }
struct Copy {};
struct Gate { i16 map(i16 x) const { return x + ::one(); } };
"""


def adding(amount):
    return f"""
        constexpr i16 amount = {amount};
        struct Own {{ i16 map(i16 x, Shape shape) const {{ return x + amount * shape.rows; }} }};"""


class NamesCase(CompilerCase):
    def crowd(self):
        """Adds 1,148 to each sample."""
        self.write("parts.hpp", NEIGHBOUR.encode())
        for name, text in {
            "own": CLASHING,
            "thirty": adding(30),
            "thousand": adding(1000),
            "shares": '#include "parts.hpp"\n'
            "struct Shares { i16 map(i16 x) const { return x + Range{1}.first; } };",
        }.items():
            self.write(f"{name}.hpp", text.encode())
        row = '"card -> stage -> add -> gate -> thirty -> thousand -> shares -> table"'
        return chain('type = "Add"\nheader = "own.hpp"', connect=row) + (
            '[node.add]\ntype = "add"\n'
            '[node.gate]\ntype = "Gate<Shape>"\nheader = "own.hpp"\n'
            '[node.thirty]\ntype = "Own"\nheader = "thirty.hpp"\n'
            '[node.thousand]\ntype = "Own"\nheader = "thousand.hpp"\n'
            '[node.shares]\ntype = "Shares"\nheader = "shares.hpp"\n'
        )

    def specialising(self):
        return self.own(GLOBAL).replace(OWN, 'type = "Gate"\nheader = "own.hpp"')


class OwnNames(NamesCase):
    def test_each_header_s_own_names_win(self):
        self.assert_gives(self.run_file(self.crowd()), RECORDS + 1148)

    def test_a_header_may_specialise_a_library_s_template(self):
        self.assert_gives(self.run_file(self.specialising()), RECORDS + 1)


class OwnNamesOnGpu(OnGpu, OwnNames):
    pass


class Kernels(NamesCase):
    def test_they_compile(self):
        for text in self.crowd, self.specialising:
            self.assertIn("registers", self.plan(text()))

    def test_an_error_names_the_header_s_line(self):
        text = "struct Gate {};\n" + adding(1) + "\n#if {}\nint broken = typo;\n#endif\n"
        for condition, processor in ("1", "CPU"), ("defined(__CUDACC__)", "GPU"):
            outcome = self.compiled(self.own(text.replace("#if {}", f"#if {condition}")))
            self.assert_refused(outcome, f"own.hpp:6: does not compile for the {processor}", "typo")
