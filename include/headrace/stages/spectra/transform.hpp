// Forward Fourier transforms of any length on a GPU. The spectral stages are templates over this
// class, and get `CpuTransform` in its place on the CPU. That one also makes the tables of both.
#pragma once

#include <headrace/stages/spectra/tile_transform.hpp>

namespace headrace::detail::fourier {

// For places in memory. A CPU has vector code only for an index that cannot wrap.
using Index = Choose<gpu_code, u32, u64>::Type;

// The signals of one call.
struct Batch {
  u32 count;
  u32 filled;  // the source has this many values of each, and the rest are zeros
  u32 kept;    // the sink gets this many
};

// A source and a sink of complex values that lie row by row.
template <class Real>
struct StoredRows {
  HEADRACE_FN Complex<Real> operator()(u32 row, Index i) const { return values[row * pitch + i]; }
  HEADRACE_FN void operator()(u32 row, Index i, Complex<Real> z) const {
    values[row * pitch + i] = z;
  }

  Complex<Real>* values;
  Index pitch;
};

// A signal that fits in no tile is taken as a table of `rows`. Its columns are transformed, and
// then its rows. A length with a large prime factor becomes a convolution of a longer one, by
// Bluestein's method.
struct TransformPlan {
  HEADRACE_FN constexpr u32 padded() const { return rows * columns; }
  HEADRACE_FN constexpr bool convolves() const { return padded() != length; }

  HEADRACE_FN constexpr u64 scratch_bytes(u32 count, u32 value_bytes) const {
    return Scratch::bytes<u8>(u64{count} * padded() * value_bytes) *
           (u32{rows > 1} + u32{convolves()});
  }
  HEADRACE_FN constexpr u32 shared_bytes(u32 count, u32 value_bytes) const {
    return round_up(greater(TileLayout{rows, value_bytes}.bytes(count * columns),
                            TileLayout{columns, value_bytes}.bytes(count * rows)),
                    16U);
  }

  u32 length = 1;
  u32 rows = 1;
  u32 columns = 1;
};

template <class Real>
struct TransformTables {
  Array<Complex<Real>> column_roots;  // these two for `TileTransform`
  Array<Complex<Real>> row_roots;
  Array<Complex<Real>> factors;         // the roots of `rows`, then the first `columns` of `padded`
  Array<Complex<Real>> chirp;           // exp(-pi i k^2 / length)
  Array<Complex<Real>> chirp_spectrum;  // of its conjugate, over `padded`
  Array<Complex<Real>> cpu_roots;
  TransformPlan plan;
  TransformPlan cpu_plan;
};

template <class Real, u32 Length, u32 Rows, u32 Columns>
struct Transform : TransformTables<Real> {
  using Value = Complex<Real>;

  HEADRACE_FN static constexpr u32 length() { return Length; }

  // Calls `sink(signal, k, value)` for the transforms of `source(signal, i)`. A barrier must come
  // before a member reads what the sink has written, or uses `shared` again.
  template <Lie Signals, class Team, class Source, class Sink>
  HEADRACE_FN void run(Team team, Batch batch, Source source, Sink sink, Scratch& scratch,
                       SharedMemory shared) const {
    constexpr TransformPlan fixed{Length, Rows, Columns};
    constexpr u32 padded = Rows * Columns;
    auto* tile =
        reinterpret_cast<Value*>(shared.take<u8>(fixed.shared_bytes(batch.count, sizeof(Value))));
    Value* table = scratch.take<Value>(Rows > 1 ? u64{batch.count} * padded : 0);
    if constexpr (padded == Length) {
      const auto load = [=](u32 signal, u32 i) {
        return batch.filled == Length || i < batch.filled ? source(signal, i) : Value{0, 0};
      };
      const auto store = [=](u32 signal, u32 k, Value z) {
        if (batch.kept == Length || k < batch.kept) sink(signal, k, z);
      };
      run_padded<Signals, Signals>(team, batch.count, tile, table, load, store);
    } else {
      const StoredRows<Real> product{scratch.take<Value>(u64{batch.count} * padded), padded};
      const Value* turns = this->chirp.data();
      const auto load = [=](u32 signal, u32 i) {
        return i < batch.filled ? times(source(signal, i), turns[i]) : Value{0, 0};
      };
      const auto multiply = [=, spectrum = this->chirp_spectrum.data()](u32 signal, u32 k,
                                                                        Value z) {
        product(signal, k, conj(times(z, spectrum[k])));
      };
      const auto store = [=](u32 signal, u32 k, Value z) {
        if (k < batch.kept) sink(signal, k, times(conj(z), turns[k]));
      };
      run_padded<Signals, Lie::along>(team, batch.count, tile, table, load, multiply);
      team.sync();
      run_padded<Lie::along, Signals>(team, batch.count, tile, table, product, store);
    }
  }

 private:
  template <Lie In, Lie Out, class Team, class Source, class Sink>
  HEADRACE_FN void run_padded(Team team, u32 count, Value* tile, [[maybe_unused]] Value* table,
                              Source source, Sink sink) const {
    using AlongRows = TileTransform<Real, Columns>;
    if constexpr (Rows == 1) {
      AlongRows::template run<In, Out>(team, count, this->row_roots.data(), tile, source, sink);
    } else {
      const auto load = [=](u32 column, u32 row) {
        return source(column / Columns, row * Columns + column % Columns);
      };
      const auto turn = [=, factors = this->factors.data()](u32 column, u32 row, Value z) {
        const u32 power = column % Columns * row;
        table[(column / Columns * Rows + row) * Columns + column % Columns] =
            times(z, times(factors[power / Columns], factors[Rows + power % Columns]));
      };
      const auto store = [=](u32 row, u32 k, Value z) {
        sink(row / Rows, k * Rows + row % Rows, z);
      };
      TileTransform<Real, Rows>::template run<Lie::across, Lie::across>(
          team, count * Columns, this->column_roots.data(), tile, load, turn);
      team.sync();
      AlongRows::template run<Lie::along, Lie::across>(team, count * Rows, this->row_roots.data(),
                                                       tile, StoredRows<Real>{table, Columns},
                                                       store);
    }
  }
};

}  // namespace headrace::detail::fourier
