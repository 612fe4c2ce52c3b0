// For stages that take each row of a record as a signal of its own.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::detail {

// Tells a record's shape from its size. A stage sets it in `derive`, and then needs no `Shape`,
// with which it would refuse records whose count varies.
class SignalRows {
 public:
  SignalRows() = default;
  HEADRACE_FN explicit SignalRows(Shape input) : columns_(input.rows > 1 ? input.columns : 0) {}

  HEADRACE_FN Shape of(u32 size) const {
    return columns_ == 0 ? Shape{1, size} : Shape{size / columns_, columns_};
  }

 private:
  u32 columns_ = 0;
};

// The same axes, with another length for the last.
HEADRACE_FN Axes with_columns(Axes axes, u32 columns) {
  HEADRACE_UNROLL
  for (u32 axis = 0; axis < Axes::most; ++axis)
    axes.lengths[axis] = axis + 1 == axes.count ? columns : axes[axis];
  return axes;
}

// Stores `source(row, column)` for all of `shape`, in rows that start `pitch` apart. The team
// shares the work evenly, whatever the shape.
template <class Team, class T, class Source>
HEADRACE_FN void fill_pitched(Team team, T* to, u32 pitch, Shape shape, Source source) {
  const u32 columns = shape.columns;
  if constexpr (gpu_code) {
    const auto row_of = [=](u32 i) { return shape.rows == 1 ? 0 : i / columns; };
    each_loaded<4>(
        team, shape.size(), [=](u32 i) { return T(source(row_of(i), i - row_of(i) * columns)); },
        [=](u32 i, T value) { to[i + row_of(i) * (pitch - columns)] = value; });
  } else {
    const Indices own = team.share(shape.size());
    vectorised([&] {
      const Source unaliased = source;
      for (u32 at = own.first; at < own.limit;) {
        const u32 row = at / columns;
        const u64 limit = lesser(columns, own.limit - row * columns);
        T* line = to + u64{row} * pitch;
        for (u64 column = at % columns; column < limit; ++column)
          line[column] = unaliased(row, column);
        at = (row + 1) * columns;
      }
    });
  }
}

}  // namespace headrace::detail
