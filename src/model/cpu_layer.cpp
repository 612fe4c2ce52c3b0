// Packs a layer's weights into panels, and multiplies with a tile of totals in registers. This file
// alone is compiled to fuse multiplications with additions.
#include "model/cpu_layer.hpp"

#include <algorithm>
#include <bit>
#include <headrace/detail/platform/arithmetic.hpp>

namespace headrace::detail::model {
namespace {

// From this many columns on, a panel's weights serve several at once.
constexpr u32 many_columns = 3;

// AVX-512 has twice the registers.
constexpr u32 segment_rows(u32 vector_bytes) { return vector_bytes / 8; }

// Calls `use.operator()<N>()` for the power of two N that `count` is, up to `Most`.
template <u32 Most, class Use>
void with_count(u32 count, Use use) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most / 2>(count, use);
  }
  use.template operator()<Most>();
}

}  // namespace

template <class Real>
u64 CpuLayer<Real>::form_panels(const std::vector<i64>& rows_at, u32 most_rows, u32 multiple) {
  panels_.clear();
  u64 size = 0;
  for (u32 row = 0; row < rows_at.size(); row += panels_.back().rows) {
    u32 alike = 1;
    while (alike < most_rows && row + alike < rows_at.size() &&
           rows_at[row + alike] == rows_at[row])
      ++alike;
    panels_.push_back(
        {row, alike, multiple * std::bit_ceil(divide_up(alike, multiple)), size, rows_at[row]});
    size += panels_.back().padded_rows * summands_.size();
  }
  return size;
}

template <class Real>
std::optional<CpuLayer<Real>> CpuLayer<Real>::prepare(const Program& program, const Step& step,
                                                      CpuPart part, CpuWeights<Real>& weights) {
  const u32 first = part.first;
  const u32 count = part.count;
  if (!program.is_layer(step)) return std::nullopt;
  const Operand& matrix = step.summand.operands[0];
  const Operand& input = step.summand.operands[1];
  const std::vector<Layout::Axis>& axes = matrix.kept.axes;
  const u32 columns = !axes.empty() && axes.back().stride == 0 ? axes.back().length : 1;
  if (program.is_constant(input.buffer) || first % columns != 0 || count % columns != 0)
    return std::nullopt;

  CpuLayer layer;
  layer.columns_ = input.kept.offsets(0, columns);
  layer.summands_ = input.summed.offsets(0, step.depth);
  const auto row_in = [&](const Operand& operand, u32 row) {
    return operand.offset + operand.kept.at(first + u64{row} * columns);
  };
  std::vector<i64> rows_at(count / columns);
  for (u32 row = 0; row < rows_at.size(); ++row)
    rows_at[row] = program.buffers[input.buffer].start_in(part.block) + row_in(input, row);

  // Vectors of rows must be taken apart to be stored, which costs as much as two summands each.
  const u32 width = widest_vector_bytes() / sizeof(Real);
  const u32 panel_rows = (columns < many_columns ? 8 : 2) * width;
  const u64 by_rows =
      layer.form_panels(rows_at, panel_rows, width) / width * columns + u64{2} * count;
  layer.segments_ = Segments<Real>(layer.columns_, columns);
  u64 size = layer.form_panels(rows_at, segment_rows(widest_vector_bytes()), 1);
  const u64 by_segments = size * round_up<u64>(layer.segments_.all.size(), 3) +
                          4 * rows_at.size() * layer.segments_.all.size();
  if (columns == 1 && rows_at.size() * step.depth < by_rows / 2) return std::nullopt;
  if (by_rows <= by_segments) {
    layer.segments_ = {};
    size = layer.form_panels(rows_at, panel_rows, width);
  }

  Dims form{first};
  for (const Panel& panel : layer.panels_) form.insert(form.end(), {panel.rows, panel.padded_rows});
  const u64 end = round_up<u64>(weights.values.size(), vector_slack);
  const auto [copy, is_new] = weights.copies.try_emplace({matrix, form}, end);
  layer.weights_at_ = copy->second;
  if (!is_new) return layer;
  weights.values.resize(end + size);
  const std::vector<i32> summands = matrix.summed.offsets(0, step.depth);
  for (const Panel& panel : layer.panels_) {
    for (u32 row = 0; row < panel.rows; ++row) {
      const double* from =
          program.buffers[matrix.buffer].values.data() + row_in(matrix, panel.first_row + row);
      for (u64 k = 0; k < step.depth; ++k)
        weights.values[end + panel.weights + k * panel.padded_rows + row] = Real(from[summands[k]]);
    }
  }
  return layer;
}

template <class Real>
template <u32 Bytes, u32 Vectors, u32 Columns>
void CpuLayer<Real>::by_rows(const Panel& panel, const Real* weights, const Real* memory,
                             Real* totals) const {
  using Vector = Simd<Real, Bytes>;
  const u64 columns = columns_.size();
  for (u64 first = 0; first < columns; first += Columns) {
    std::array<const Real*, Columns> from{};
    for (u32 c = 0; c < Columns; ++c) from[c] = memory + columns_[std::min(first + c, columns - 1)];
    std::array<std::array<Vector, Vectors>, Columns> sums{};
    const Real* next = weights;
    for (const i64 summand : summands_) {
      // In this order only one column's value is held at a time, so the totals keep their
      // registers.
      std::array<Vector, Vectors> loaded;  // NOLINT(*-member-init)
#pragma GCC unroll 8
      for (u32 v = 0; v < Vectors; ++v, next += Vector::width) loaded[v].load(next);
#pragma GCC unroll 8
      for (u32 c = 0; c < Columns; ++c) {
#pragma GCC unroll 8
        for (u32 v = 0; v < Vectors; ++v) sums[c][v].values += loaded[v].values * from[c][summand];
      }
    }
    std::array<std::array<Real, u64{Vectors} * Vector::width>, Columns>
        tile;  // NOLINT(*-member-init)
#pragma GCC unroll 8
    for (u32 c = 0; c < Columns; ++c) {
#pragma GCC unroll 8
      for (u32 v = 0; v < Vectors; ++v) Vector(sums[c][v]).store(&tile[c][u64{v} * Vector::width]);
    }
    for (u64 c = 0; c < std::min<u64>(Columns, columns - first); ++c) {
      for (u32 row = 0; row < panel.rows; ++row) totals[row * columns + first + c] = tile[c][row];
    }
  }
}

// A whole vector is stored where the row has room for it, since the next segment overwrites the
// rest.
template <class Real>
template <u32 Bytes, u32 Rows, u32 Count>
void CpuLayer<Real>::by_segments(const Panel& panel, const Real* weights, const Real* memory,
                                 Real* totals) const {
  using Vector = Simd<Real, Bytes>;
  const u64 columns = columns_.size();
  const std::span<const Segment> all = segments_.all;
  for (u64 first = 0; first < all.size(); first += Count) {
    std::array<const Real*, Count> from{};
    for (u32 s = 0; s < Count; ++s)
      from[s] = memory + all[std::min(first + s, all.size() - 1)].offset;
    std::array<std::array<Vector, Rows>, Count> sums{};
    const Real* next = weights;
    for (const i64 summand : summands_) {
      std::array<Vector, Count> values;  // NOLINT(*-member-init)
#pragma GCC unroll 8
      for (u32 s = 0; s < Count; ++s) values[s].load(from[s] + summand);
#pragma GCC unroll 8
      for (u32 row = 0; row < Rows; ++row, ++next) {
#pragma GCC unroll 8
        for (u32 s = 0; s < Count; ++s) sums[s][row].values += values[s].values * *next;
      }
    }
#pragma GCC unroll 8
    for (u32 s = 0; s < Count; ++s) {
      if (first + s >= all.size()) break;
      const Segment segment = all[first + s];
#pragma GCC unroll 8
      for (u32 row = 0; row < Rows; ++row) {
        if (row >= panel.rows) break;
        Vector sum = sums[s][row];
        sum.permute(&segments_.orders[segment.order]);
        Real* to = totals + row * columns + segment.first;
        if (segment.first + Vector::width <= columns) {
          sum.store(to);
        } else {
          sum.store_first(to, segment.count);
        }
      }
    }
  }
}

template <class Real>
void CpuLayer<Real>::run(const Real* weights, const Real* memory, Real* totals) const {
  for (const Panel& panel : panels_) {
    const Real* own = weights + weights_at_ + panel.weights;
    const Real* columns = memory + panel.columns_at;
    Real* rows = totals + panel.first_row * columns_.size();
    with_widest_vectors([&]<u32 Bytes>() {
      const u32 vectors = panel.padded_rows / Simd<Real, Bytes>::width;
      if (!segments_.all.empty()) {
        with_count<segment_rows(Bytes)>(panel.padded_rows, [&]<u32 Rows>() {
          by_segments<Bytes, Rows, Rows == 1 ? 6 : 3>(panel, own, columns, rows);
        });
      } else if (columns_.size() >= many_columns) {
        with_count<2>(vectors, [&]<u32 Vectors>() {
          by_rows<Bytes, Vectors, Vectors == 1 ? 8 : 6>(panel, own, columns, rows);
        });
      } else {
        with_count<8>(
            vectors, [&]<u32 Vectors>() { by_rows<Bytes, Vectors, 1>(panel, own, columns, rows); });
      }
    });
  }
}

template class CpuLayer<float>;
template class CpuLayer<double>;

}  // namespace headrace::detail::model
