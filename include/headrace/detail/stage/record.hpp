// A record's header, flags and shape, as both the host and the GPU see them.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace {

// A stretch of a record. Both ends belong to it.
struct Range {
  u32 first = 0;
  u32 last = 0;

  HEADRACE_FN constexpr u32 size() const { return last - first + 1; }
};

// A record's extents. One of a single dimension has one row.
struct Shape {
  u32 rows = 0;
  u32 columns = 0;

  HEADRACE_FN constexpr u32 size() const { return rows * columns; }
};

// The same for a record of up to four axes, the slowest first.
struct Axes {
  static constexpr u32 most = 4;

  Axes() = default;
  template <Number... Lengths>
  // NOLINTNEXTLINE(google-explicit-constructor): a stage returns them as `{planes, rows, columns}`.
  HEADRACE_FN constexpr Axes(Lengths... each) : count(sizeof...(each)), lengths{u32(each)...} {
    static_assert(sizeof...(each) <= most, "a stage's record has at most four axes");
  }

  HEADRACE_FN constexpr u32 operator[](u32 axis) const { return lengths[axis]; }
  HEADRACE_FN constexpr u32 size() const { return shape().size(); }
  // All axes but the last count as rows.
  HEADRACE_FN constexpr Shape shape() const {
    Shape shape{1, 1};
    for (u32 axis = 0; axis < most; ++axis) {
      if (axis < count) shape = {shape.size(), lengths[axis]};
    }
    return shape;
  }

  u32 count = 0;
  u32 lengths[most] = {};
};

// What one call of a stage with `reads` is to work on.
struct Part {
  Shape shape;  // of the whole input
  Range items;
  Axes axes = {};  // of the whole input
};

// Bits of a record's flags. They travel with it through every stage.
struct RecordFlag {
  static constexpr u32 after_loss = 1;     // the record before this one was lost
  static constexpr u32 truncated = 2;      // a cap on the count left values out
  static constexpr u32 has_nan = 4;        // a stage read a NaN sample
  static constexpr u32 late = 8;           // the result was taken after the run's deadline
  static constexpr u32 no_flux = 16;       // a frame, or one of its windows, had no spot to measure
  static constexpr u32 incomplete = 32;    // its source says that some of the record never arrived
  static constexpr u32 saturated = 64;     // a stage read a sample at the end of its scale
  static constexpr u32 partial = 128;      // it comes from what a stage held at the stream's end
  static constexpr u32 parked = 1U << 24;  // it is a sink's `park`, and no command follows
};

namespace detail {

// A record's shape in both forms.
struct RecordShape : Shape {
  RecordShape() = default;
  // NOLINTBEGIN(google-explicit-constructor): either form says it all.
  HEADRACE_FN constexpr RecordShape(Shape shape)
      : Shape(shape),
        axes(shape.rows == 1 ? Axes(shape.columns) : Axes(shape.rows, shape.columns)) {}
  HEADRACE_FN constexpr RecordShape(Axes each) : Shape(each.shape()), axes(each) {}
  // NOLINTEND(google-explicit-constructor)
  HEADRACE_FN constexpr RecordShape(Shape shape, Axes each) : Shape(shape), axes(each) {}

  HEADRACE_FN constexpr Part part(Range items) const { return {*this, items, axes}; }

  Axes axes;
};

// Flags that users never see. A record with one of them is a marker, and has no values. A plain
// `end` makes stages give their last results. With `cut` only those do that the next plan lacks,
// and with `failure` none.
struct Marker {
  static constexpr u32 cut = 1U << 27;       // with `end`: the stream goes on in another plan
  static constexpr u32 given_up = 1U << 28;  // with `absent`: its source dropped it midway
  static constexpr u32 absent = 1U << 29;    // stands in for a record that was filtered out
  static constexpr u32 end = 1U << 30;       // no record follows
  static constexpr u32 failure = 1U << 31;   // with `end`: because a stage failed
  static constexpr u32 any = cut | given_up | absent | end | failure;
};

struct alignas(16) Header {
  u64 sequence;
  i64 timestamp_ns;
  u64 tag;
  u64 version;  // of the parameters that every stage applies to this record
};

// Describes a record's values, or the piece that a stage made of one range.
struct alignas(16) Payload {
  u32 count;
  u32 omitted;
  u32 flags;
  u32 pieces;  // of the whole record; from a source, the ranges that it sent along
};

struct Head {
  Header header;
  Payload payload;
};

}  // namespace detail
}  // namespace headrace
