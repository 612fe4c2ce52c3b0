// The `interpolate` stage: resamples each row at given positions.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/common/signal_rows.hpp>
#include <headrace/stages/frames/rows.hpp>

namespace headrace {

struct Interpolate {
  static constexpr const char* help = "Resamples each row at given positions, as numpy.interp";

  enum class Method : u8 { linear, cubic };

  Array<double> positions;
  Method method = Method::linear;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(positions, {.name = "positions",
                        .help = "Where each output lies, from 0 at a row's first sample",
                        .unit = "samples",
                        .min = -detail::largest,
                        .max = detail::largest,
                        .is_list = true});
    declare(method, {"method", "A line through two samples, or a cubic spline through four", "",
                     "linear|cubic"});
  }

  HEADRACE_FN const char* check(u32 /*size*/) const {
    return positions.size() != 0 ? nullptr
                                 : "needs `positions`; give a list of numbers or a .npy file";
  }

  HEADRACE_FN Axes output_axes(Axes in) const { return detail::with_columns(in, positions.size()); }
  HEADRACE_FN static u32 items(Shape in) { return in.rows; }
  HEADRACE_FN static Range reads(Part part) { return detail::rows_around(part, 0); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Computed<Sample>> out,
                       Part part) const {
    const Sample* samples = in.data() + (reads(part).first - in.offset());
    const auto fill = [&](auto between) {
      detail::fill_pitched(
          team, out.data(), positions.size(), {part.items.size(), positions.size()},
          [=, places = positions.data(), columns = part.shape.columns](u32 row, auto column) {
            return value_at(samples + row * columns, columns, places[column], between);
          });
    };
    if (method == Method::linear) {
      fill([](auto at, auto fraction) { return at(0) + (at(1) - at(0)) * fraction; });
    } else {
      fill([](auto at, auto fraction) { return cubic(at(-1), at(0), at(1), at(2), fraction); });
    }
  }

 private:
  // Past either end of the row, its nearest sample stands in. A position on a sample gives that
  // sample, whatever its neighbours are.
  template <class Sample, class Between>
  HEADRACE_FN static detail::Computed<Sample> value_at(const Sample* row, u32 columns,
                                                       double position, Between between) {
    const i32 last = i32(columns) - 1;
    position = lesser<double>(greater(position, 0.0), last);
    const auto index = i32(position);
    const auto fraction = detail::Real<Sample>(position - index);
    const auto at = [=](i32 step) {
      return detail::Computed<Sample>(row[lesser(greater(index + step, 0), last)]);
    };
    const detail::Computed<Sample> value = between(at, fraction);
    return fraction == 0 ? at(0) : value;
  }

  // The Catmull-Rom spline between `b` and `c`.
  template <class Value, class Real>
  HEADRACE_FN static Value cubic(Value a, Value b, Value c, Value d, Real t) {
    const Value third = (d - a) + (b - c) * Real(3);
    const Value second = (a - b) + (c - b) - third;
    return b + ((third * t + second) * t + (c - a)) * (t / 2);
  }
};

}  // namespace headrace
