// Packs a layer's weights into panels, and multiplies with a tile of totals in registers. This file
// alone is compiled to fuse multiplications with additions.
#include "model/cpu_layer.hpp"

#include <algorithm>
#include <bit>
#include <headrace/detail/platform/vectorised.hpp>

namespace headrace::detail::model {
namespace {

constexpr u32 register_bytes = 32;

template <class Real>
struct Register {
  using Type [[gnu::vector_size(register_bytes)]] = Real;
  static constexpr u32 width = register_bytes / sizeof(Real);
};

}  // namespace

template <class Real>
std::optional<CpuLayer<Real>> CpuLayer<Real>::prepare(const Program& program, const Step& step,
                                                      u32 first, u32 count,
                                                      CpuWeights<Real>& weights) {
  constexpr u32 width = Register<Real>::width;
  if (!program.is_layer(step)) return std::nullopt;
  const Operand& matrix = step.summand.operands[0];
  const Operand& input = step.summand.operands[1];
  const std::vector<Layout::Axis>& axes = matrix.kept.axes;
  const u32 columns = !axes.empty() && axes.back().stride == 0 ? axes.back().length : 1;
  if (program.is_constant(input.buffer) || first % columns != 0 || count % columns != 0)
    return std::nullopt;

  CpuLayer layer;
  const u32 rows = count / columns;
  const auto row_in = [&](const Operand& operand, u32 row) {
    return operand.offset + operand.kept.at(first + u64{row} * columns);
  };
  // One column keeps eight registers of totals busy, and more columns share two.
  const u32 most_rows = (columns < 3 ? 8 : 2) * width;
  u64 size = 0;
  for (u32 row = 0; row < rows;) {
    u32 alike = 1;
    while (alike < most_rows && row + alike < rows &&
           row_in(input, row + alike) == row_in(input, row))
      ++alike;
    const u32 vectors = std::bit_ceil(divide_up(alike, width));
    layer.panels_.push_back(
        {row, alike, vectors, size, program.buffers[input.buffer].at + row_in(input, row)});
    size += u64{vectors} * width * step.depth;
    row += alike;
  }
  // Each row of a depthwise convolution has columns of its own.
  if (layer.panels_.size() * 2 > rows) return std::nullopt;
  layer.columns_ = input.kept.offsets(0, columns);
  layer.summands_ = input.summed.offsets(0, step.depth);

  Dims form{first};
  for (const Panel& panel : layer.panels_) form.push_back(panel.rows);
  const u64 end = round_up<u64>(weights.values.size(), 2 * width);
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
        weights.values[end + panel.weights + k * panel.vectors * width + row] =
            Real(from[summands[k]]);
    }
  }
  return layer;
}

template <class Real>
template <u32 Vectors, u32 Columns>
void CpuLayer<Real>::multiply(const Panel& panel, const Real* weights, const Real* memory,
                              Real* totals) const {
  using Vector = Register<Real>::Type;
  constexpr u32 width = Register<Real>::width;
  const u64 columns = columns_.size();
  vectorised_with_fma([&] {
    for (u64 first = 0; first < columns; first += Columns) {
      std::array<const Real*, Columns> from{};
      for (u32 c = 0; c < Columns; ++c)
        from[c] = memory + panel.columns_at + columns_[std::min(first + c, columns - 1)];
      Vector sums[Columns][Vectors] =
          {};  // NOLINT(*-avoid-c-arrays): a template drops the attribute.
      const Real* next = weights + weights_at_ + panel.weights;
      for (const i64 summand : summands_) {
#pragma GCC unroll 8
        for (u32 v = 0; v < Vectors; ++v, next += width) {
          Vector weight;
          copy_memory(&weight, next, sizeof weight);
#pragma GCC unroll 8
          for (u32 c = 0; c < Columns; ++c) sums[c][v] += weight * from[c][summand];
        }
      }
      std::array<std::array<Real, u64{Vectors} * width>, Columns> tile;  // NOLINT(*-member-init)
#pragma GCC unroll 8
      for (u32 c = 0; c < Columns; ++c) {
#pragma GCC unroll 8
        for (u32 v = 0; v < Vectors; ++v) {
          const Vector sum = sums[c][v];
          copy_memory(&tile[c][v * width], &sum, sizeof sum);
        }
      }
      Real* to = totals + panel.first_row * columns + first;
      for (u32 row = 0; row < panel.rows; ++row, to += columns) {
#pragma GCC unroll 8
        for (u32 c = 0; c < Columns; ++c) {
          if (first + c < columns) to[c] = tile[c][row];
        }
      }
    }
  });
}

template <class Real>
void CpuLayer<Real>::run(const Real* weights, const Real* memory, Real* totals) const {
  const bool is_wide = columns_.size() >= 3;
  for (const Panel& panel : panels_) {
    auto kernel = is_wide ? &CpuLayer::multiply<1, 8> : &CpuLayer::multiply<1, 1>;
    if (panel.vectors == 2)
      kernel = is_wide ? &CpuLayer::multiply<2, 6> : &CpuLayer::multiply<2, 1>;
    if (panel.vectors == 4) kernel = &CpuLayer::multiply<4, 1>;
    if (panel.vectors == 8) kernel = &CpuLayer::multiply<8, 1>;
    (this->*kernel)(panel, weights, memory, totals);
  }
}

template class CpuLayer<float>;
template class CpuLayer<double>;

}  // namespace headrace::detail::model
