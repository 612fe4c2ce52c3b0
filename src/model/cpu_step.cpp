// Works a step out a tile at a time: fetches each operand's elements, and evaluates its expression.
#include "model/cpu_step.hpp"

#include <algorithm>
#include <headrace/detail/platform/vectorised.hpp>

#include "model/cpu_layer.hpp"

namespace headrace::detail::model {

// An operand, with the axis along which its tiles lie and the one across them.
template <class Real>
struct Source {
  const Real* start(const Real* weights, const Real* memory, u32 across_index) const {
    return (is_constant ? weights : memory) + at + across[across_index];
  }

  // The elements of a tile, which are copied to `tile` unless they lie side by side. The copy may
  // run over into the next term's tile, which is filled later.
  const Real* fetch(const Real* from, u32 first, u32 count, Real* tile) const {
    if (is_dense) return from + along[first];
    if (segments.all.empty()) {
      for (u32 i = 0; i < count; ++i) tile[i] = from[along[first + i]];
      return tile;
    }
    const std::span own(segments.all.data() + tile_starts[first / tile_size],
                        segments.all.data() + tile_starts[first / tile_size + 1]);
    // The copies tell the compiler that no store changes them.
    with_widest_vectors([&]<u32 Bytes>() {
      const auto [source, orders, start, to] =
          std::tuple(from, segments.orders.data(), first, tile);
      for (const Segment segment : own) {
        Simd<Real, Bytes> vector;
        vector.load(source + segment.offset);
        vector.permute(orders + segment.order);
        vector.store(to + (segment.first - start));
      }
    });
    return tile;
  }

  i64 at = 0;
  std::vector<i32> along;
  std::vector<i32> across;
  Segments<Real> segments;       // of `along`, if they are long enough to pay
  std::vector<u32> tile_starts;  // each tile's first segment
  u32 reach = 0;
  bool is_constant = false;
  bool is_dense = false;
};

template <class Real>
struct Tiled {
  u64 work_bytes() const {
    return vector_slack * sizeof(Real) +
           expression.terms.size() *
               (tile_size * sizeof(Real) + sizeof(LookupTile) + sizeof(Real*));
  }

  // The values of one tile.
  const Real* values(const Real* weights, const Real* memory, const Real* totals, u32 across,
                     u32 first, u32 count, u8* work) const {
    const u64 terms = expression.terms.size();
    auto* tiles = reinterpret_cast<Real*>(work);
    auto* lookups = reinterpret_cast<LookupTile*>(tiles + terms * tile_size + vector_slack);
    auto* each = reinterpret_cast<const Real**>(lookups + terms);
    for (u64 place = 0; place < terms; ++place) {
      const Term& term = expression.terms[place];
      each[place] = totals;
      if (!term.reads_operand()) continue;
      const Source<Real>& source = sources[term.operand];
      each[place] = source.start(weights, memory, across);
      if (term.op == Op::lookup) {
        lookups[place] = {&source.along[first], source.reach};
      } else {
        each[place] = source.fetch(each[place], first, count, tiles + place * tile_size);
      }
    }
    evaluate(expression, count, each, tiles, lookups);
    return each[terms - 1];
  }

  Expression expression;
  std::vector<Source<Real>> sources;
};

namespace {

// Where a constant's buffer would start among the weights, which hold only what is read of it.
template <class Real>
i64 copy_of(const Program& program, const Operand& operand, CpuWeights<Real>& weights) {
  const auto [least, most] = operand.span();
  const auto [copy, is_new] =
      weights.copies.try_emplace({{operand.buffer}, {least, most}}, weights.values.size());
  const auto first = program.buffers[operand.buffer].values.begin();
  if (is_new) {
    weights.values.insert(weights.values.end(), first + least, first + most + 1);
    weights.values.resize(weights.values.size() + vector_slack);
  }
  return i64(copy->second) - least;
}

template <class Real>
Tiled<Real> tiled(const Program& program, const Computation& computation, CpuPart part, u32 depth,
                  bool is_along_summands, CpuWeights<Real>& weights) {
  Tiled<Real> tiles{computation.expression, {}};
  for (const Operand& operand : computation.operands) {
    Source<Real>& source = tiles.sources.emplace_back();
    source.is_constant = program.is_constant(operand.buffer);
    source.at = operand.offset + (source.is_constant
                                      ? copy_of(program, operand, weights)
                                      : program.buffers[operand.buffer].start_in(part.block));
    source.along = operand.kept.offsets(part.first, part.count);
    source.across = operand.summed.offsets(0, depth);
    if (is_along_summands) std::swap(source.along, source.across);
    const Layout& layout = is_along_summands ? operand.summed : operand.kept;
    source.reach = operand.reach;
    source.is_dense = layout.is_dense();
    if (source.is_dense) continue;
    source.segments = Segments<Real>(source.along, tile_size);
    if (3 * source.segments.all.size() > source.along.size()) source.segments = {};
    for (u32 i = 0; i < source.segments.all.size(); ++i) {
      if (source.segments.all[i].first % tile_size == 0) source.tile_starts.push_back(i);
    }
    source.tile_starts.push_back(u32(source.segments.all.size()));
  }
  return tiles;
}

template <class Real>
void combine(Op op, Real* totals, const Real* values, u32 count) {
  const auto with = [=](auto combined) {
    vectorised([=] {
      for (u32 i = 0; i < count; ++i) totals[i] = combined(totals[i], values[i]);
    });
  };
  switch (op) {
    case Op::multiply: return with([](Real a, Real b) { return a * b; });
    case Op::minimum: return with([](Real a, Real b) { return operation::minimum(a, b); });
    case Op::maximum: return with([](Real a, Real b) { return operation::maximum(a, b); });
    default: return with([](Real a, Real b) { return a + b; });
  }
}

}  // namespace

template <class Real>
struct CpuStep<Real>::Tables {
  void sum_along_results(const Real* weights, const Real* memory, u32 first, u32 length,
                         Real* totals, u8* work) const {
    std::copy_n(summand.values(weights, memory, nullptr, 0, first, length, work), length, totals);
    for (u32 k = 1; k < depth; ++k)
      combine(op, totals, summand.values(weights, memory, nullptr, k, first, length, work), length);
  }

  // The tiles are combined with one another, and the last then with itself by halves.
  Real sum_along_summands(const Real* weights, const Real* memory, u32 index, u8* work) const {
    std::array<Real, tile_size> totals;  // NOLINT(*-member-init)
    u32 left = std::min(depth, tile_size);
    std::copy_n(summand.values(weights, memory, nullptr, index, 0, left, work), left,
                totals.begin());
    for (u32 first = tile_size; first < depth; first += tile_size) {
      const u32 length = std::min(depth - first, tile_size);
      combine(op, totals.data(),
              summand.values(weights, memory, nullptr, index, first, length, work), length);
    }
    for (; left > 1; left -= left / 2)
      combine(op, totals.data(), &totals[left - left / 2], left / 2);
    return totals[0];
  }

  u64 output_at = 0;
  u32 count = 0;
  u32 depth = 0;
  Op op = Op::add;
  bool is_along_summands = false;
  std::optional<CpuLayer<Real>> layer;
  Tiled<Real> summand;
  Tiled<Real> result;
};

template <class Real>
CpuStep<Real>::CpuStep(const Program& program, const Step& step, CpuPart part,
                       CpuWeights<Real>& weights) {
  const auto tables = std::make_shared<Tables>();
  tables->output_at = program.buffers[step.output].start_in(part.block) + part.first;
  tables->count = part.count;
  tables->depth = step.depth;
  tables->op = step.combine;
  tables->is_along_summands = step.depth >= std::min(4 * u64{part.count}, u64{64});
  tables->layer = CpuLayer<Real>::prepare(program, step, part, weights);
  if (step.depth != 0 && !tables->layer) {
    tables->summand =
        tiled(program, step.summand, part, step.depth, tables->is_along_summands, weights);
  }
  tables->result = tiled(program, step.result, part, 1, false, weights);
  tables_ = tables;
}

template <class Real>
u64 CpuStep<Real>::work_bytes() const {
  return std::max(tables_->summand.work_bytes(), tables_->result.work_bytes());
}

// The totals lie where the results then do.
template <class Real>
void CpuStep<Real>::run(const Real* weights, Real* memory, u8* work) const {
  const Tables& step = *tables_;
  Real* output = memory + step.output_at;
  if (step.layer) step.layer->run(weights, memory, output);
  for (u32 first = 0; first < step.count; first += tile_size) {
    const u32 length = std::min(step.count - first, tile_size);
    Real* tile = output + first;
    if (step.depth != 0 && !step.layer && step.is_along_summands) {
      for (u32 i = 0; i < length; ++i)
        tile[i] = step.sum_along_summands(weights, memory, first + i, work);
    } else if (step.depth != 0 && !step.layer) {
      step.sum_along_results(weights, memory, first, length, tile, work);
    }
    const Real* results = step.result.values(weights, memory, tile, 0, first, length, work);
    if (results != tile) std::copy_n(results, length, tile);
  }
}

template class CpuStep<float>;
template class CpuStep<double>;

}  // namespace headrace::detail::model
