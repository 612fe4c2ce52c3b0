// Multiplies rows of a matrix by a record, and leaves a few partial sums for each row. The order of
// the additions depends on the row and on the processor, but not on the team.
#pragma once

#include <headrace/detail/platform/dot_products.hpp>
#include <headrace/detail/platform/streaming_load.hpp>
#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace::detail {

// `Real` is the type of the arithmetic, and `Weight` that of the matrix.
template <class Real, class Weight>
class RowSums {
 public:
  // For `rows` rows from `first`. A GPU's kernel is compiled for `columns`.
  HEADRACE_FN RowSums(Array<Weight> matrix, u32 first, u32 rows, u32 columns)
      : matrix_(matrix), first_(first), rows_(rows), columns_(columns) {}

  // For each row. The CPU never has more than a GPU.
  HEADRACE_FN static constexpr u32 partials_of(u32 columns, bool on_gpu = gpu_code) {
    if (!on_gpu) return divide_up(columns, stretch);
    return strands_of(columns) < 32 ? strands_of(columns) : strands_of(columns) / 32;
  }

  // Partial sum i of row r goes to `partial[i * apart + r]`. Others see it after a barrier.
  template <class Team, class Sample>
  HEADRACE_FN void write(Team team, const Sample* in, Real* partial, u32 apart) const {
    if constexpr (!gpu_code) {
      write_stretches(team, in, partial, apart);
    } else if (columns_ >= 512 && matrix_.size() > most_cached_bytes / sizeof(Weight)) {
      write_tiles<true>(team, in, partial, apart);
    } else {
      write_tiles<false>(team, in, partial, apart);
    }
  }

 private:
  static constexpr u32 stretch = 8192;
  static constexpr u32 tile = 8;
  // The numbers in one load.
  static constexpr u32 pack_size = 16 / sizeof(Weight);
  // No GPU's L2 cache keeps much of a larger matrix from one record to the next.
  static constexpr u32 most_cached_bytes = 64 << 20;

  template <class T>
  struct alignas(pack_size * sizeof(T) < 16 ? pack_size * sizeof(T) : 16) Pack {
    T at[pack_size];
  };

  // The threads of a GPU that share a row.
  HEADRACE_FN static constexpr u32 strands_of(u32 columns) {
    if (columns >= 8192) return 1U << highest_bit(columns / 32);
    if (columns >= 512) return columns >= 2048 ? 128 : columns >= 1024 ? 64 : 32;
    return columns >= 64 ? 16 : columns >= 16 ? 4 : 1;
  }

  // A CPU takes a stretch of columns through all of its rows, while those samples are in its cache.
  template <class Team, class Sample>
  HEADRACE_FN void write_stretches(Team team, const Sample* in, Real* partial, u32 apart) const {
    const Indices tasks = team.share(partials_of(columns_) * rows_);
    [[maybe_unused]] Real converted[is_same<Sample, Real> ? 1 : stretch];
    for (u32 task = tasks.first; task < tasks.limit;) {
      const u32 row = task % rows_;
      const u32 rows = lesser(rows_ - row, tasks.limit - task);
      const u32 column = task / rows_ * stretch;
      const u32 columns = lesser(stretch, columns_ - column);
      const Real* samples = converted;
      if constexpr (is_same<Sample, Real>) {
        samples = in + column;
      } else {
        for (u64 i = 0; i < columns; ++i) converted[i] = Real(in[column + i]);
      }
      work_out<Real, Weight>({row_at(first_ + row) + column, columns_, rows, columns, samples,
                              partial + u64{task / rows_} * apart + row});
      task += rows;
    }
  }

  HEADRACE_FN const Weight* row_at(u32 row) const { return matrix_.data() + u64{row} * columns_; }

  // Rows that fill no whole number of packs begin within one. Each is then read in aligned packs,
  // and meets samples that are shifted by its skew. A row takes the slot of its tile that its
  // number gives, so that each slot's skew is a constant.
  HEADRACE_FN bool is_skewed() const { return columns_ % pack_size != 0 && columns_ >= 64; }
  HEADRACE_FN u32 skew_of(u32 slot) const { return slot * columns_ % pack_size; }
  HEADRACE_FN u32 row_in(u32 slot) const { return is_skewed() ? (slot - first_) % tile : slot; }

  // A thread takes a strand (every nth pack of columns) of a tile of rows, so that it loads each
  // sample once for all of them, and has a load in flight for each.
  template <bool Streams, class Team, class Sample>
  HEADRACE_FN void write_tiles(Team team, const Sample* in, Real* partial, u32 apart) const {
    const u32 strands = strands_of(columns_);
    const u32 partials = partials_of(columns_);
    HEADRACE_ROLLED
    for (const u32 task : team.indices(divide_up(rows_, tile) * strands)) {
      const u32 first = task / strands * tile;
      const u32 strand = task % strands;
      const u32 count = rows_ % tile == 0 ? tile : lesser(tile, rows_ - first);
      // A slot with no row repeats the last.
      const auto row = [&](u32 slot) { return first_ + first + lesser(row_in(slot), count - 1); };
      Real sums[tile] = {};
      add_packs<Streams>(row, in, strand, sums);
      add_the_rest(row, in, strand, sums);
      Real* to = partial + u64{strand / (strands / partials)} * apart + first;
      if (partials < strands) {
        const Real sum = team.warp().sum_eight(sums);
        const u32 own = row_in(strand % 32 / 4);
        if (strand % 4 == 0 && own < count) to[own] = sum;
        continue;
      }
      HEADRACE_UNROLL
      for (u32 slot = 0; slot < tile; ++slot) {
        if (row_in(slot) < count) to[row_in(slot)] = sums[slot];
      }
    }
  }

  // A matrix that `Streams` leaves the cache to every eighth row, and to the run's other data.
  template <bool Streams, class Row, class Sample>
  HEADRACE_FN void add_packs(Row row, const Sample* in, u32 strand, Real (&sums)[tile]) const {
    if (columns_ % pack_size != 0 && !is_skewed()) return;
    const auto* samples = reinterpret_cast<const Pack<Sample>*>(in);
    const auto packs_of = [&](u32 slot) {
      const auto* all = reinterpret_cast<const Pack<Weight>*>(matrix_.data());
      if (is_skewed()) return all + row(slot) * columns_ / pack_size;
      return reinterpret_cast<const Pack<Weight>*>(row_at(row(slot)));
    };
    HEADRACE_ROLLED
    for (u32 p = strand + u32{is_skewed()}; p < columns_ / pack_size; p += strands_of(columns_)) {
      const Pack<Sample> x = samples[p];
      const Pack<Sample> before = is_skewed() ? samples[p - 1] : x;
      Pack<Weight> weights[tile];
      HEADRACE_UNROLL
      for (u32 slot = 0; slot < tile; ++slot) {
        const Pack<Weight>* from = packs_of(slot) + p;
        weights[slot] = Streams && slot != 0 ? load_streaming(from) : *from;
      }
      HEADRACE_UNROLL
      for (u32 slot = 0; slot < tile; ++slot) {
        HEADRACE_UNROLL
        for (u32 j = 0; j < pack_size; ++j) {
          const u32 at = (j - skew_of(slot)) % pack_size;
          const Real sample = Real(j < skew_of(slot) ? before.at[at] : x.at[at]);
          sums[slot] = add_product<Real>(sums[slot], weights[slot].at[j], sample);
        }
      }
    }
  }

  // Number by number: both ends of a skewed row, or all of a short one that fills no whole packs.
  template <class Row, class Sample>
  HEADRACE_FN void add_the_rest(Row row, const Sample* in, u32 strand, Real (&sums)[tile]) const {
    if (columns_ % pack_size == 0) return;
    const u32 strands = strands_of(columns_);
    const u32 places = is_skewed() ? 2 * pack_size + columns_ % pack_size - 1 : columns_;
    const u32 skipped = is_skewed() ? (columns_ / pack_size - 1) * pack_size : 0;
    HEADRACE_UNROLL
    for (u32 turn = 0; turn < divide_up(places, strands); ++turn) {
      // The last strands have the fewest packs.
      const u32 place = turn * strands + (strands - 1 - strand);
      if (place >= places) continue;
      HEADRACE_UNROLL
      for (u32 slot = 0; slot < tile; ++slot) {
        const u32 column =
            place + (place < pack_size ? 0 : skipped) - (is_skewed() ? skew_of(slot) : 0);
        // A load that is not needed costs less than a branch.
        const u32 read = column < columns_ ? column : 0;
        const Real sum = add_product<Real>(sums[slot], row_at(row(slot))[read], Real(in[read]));
        sums[slot] = column < columns_ ? sum : sums[slot];
      }
    }
  }

  Array<Weight> matrix_;
  u32 first_;
  u32 rows_;
  u32 columns_;
};

}  // namespace headrace::detail
