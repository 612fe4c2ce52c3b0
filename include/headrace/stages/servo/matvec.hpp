// The `matvec` stage: a matrix-vector product.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/flags.hpp>

namespace headrace {

// `Real` is the type of the matrix, the arithmetic and the output.
template <class Real>
struct Matvec {
  static constexpr const char* help = "Multiplies a matrix by each record";
  static constexpr u32 own_flags = detail::sample_flags;

  Array<Real> matrix;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(matrix, {.name = "matrix",
                     .help = "A row for each output, and a column for each sample",
                     .min = -detail::largest,
                     .max = detail::largest,
                     .along = Along::items});
  }

  HEADRACE_FN const char* check(Shape input) const {
    if (matrix.size() == 0) return "needs `matrix`; give a list of rows or a file";
    if (matrix.columns() == input.size()) return nullptr;
    if (matrix.columns() == 0 && matrix.size() % input.size() == 0) return nullptr;
    if (u64{matrix.columns()} * input.size() == matrix.size()) {
      return "`matrix` has a row for each sample, not a column; transpose it";
    }
    return "the rows of `matrix` are not as long as a record; give it a column for each sample";
  }

  HEADRACE_FN Shape output_shape(Shape input) const { return {1, matrix.size() / input.size()}; }
  HEADRACE_FN static Range reads(Part part) { return {0, part.shape.size() - 1}; }
  HEADRACE_FN static u64 scratch_bytes(Part part) {
    return Scratch::bytes<Real>(u64{part.items.size() | 1} * partials_of(part.shape.size()));
  }

  // A member takes a strand (every nth pack of columns) of a few rows at once, so that it loads
  // each sample once for all of them. The order of the additions depends only on the row's length
  // and on the processor.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, Part part, Scratch& scratch) const {
    const u32 rows = out.size();
    const u32 columns = part.shape.size();
    const u32 strands = detail::gpu_code ? strands_of(columns) : 1;
    const u32 partials = detail::gpu_code ? partials_of(columns) : 1;
    const u32 apart = rows | 1;  // keeps a row's partial sums in different banks
    Real* partial = partials > 1 ? scratch.take<Real>(u64{apart} * partials) : out.data();
    const Real* own = matrix.data() + u64{part.items.first} * columns;
    vectorised([=] {
      HEADRACE_ROLLED
      for (const u32 task : team.indices(divide_up(rows, tile) * strands)) {
        const u32 first = task / strands * tile;
        const u32 strand = task % strands;
        const u32 count = rows % tile == 0 ? tile : lesser(tile, rows - first);
        Real sums[tile];
        multiply(own + u64{first} * columns, count, columns, in.data(), strand, strands, sums);
        Real* to = partial + u64{strand / (strands / partials)} * apart + first;
        if constexpr (detail::gpu_code) {
          if (partials < strands) {
            const Real sum = team.warp().sum_eight(sums);
            const u32 r = strand % 32 / 4;
            if (strand % 4 == 0 && r < count) to[r] = sum;
            continue;
          }
        }
        HEADRACE_UNROLL
        for (u32 r = 0; r < tile; ++r) {
          if (r < count) to[r] = sums[r];
        }
      }
    });
    // Sums do not show a saturated integer. Every lane reads all the samples, so one looks.
    u32 flags = 0;
    if (!is_float<Sample> && in.full_scale() != 0 && part.items.first == 0) {
      flags = detail::doubts_among<Sample>(team, reinterpret_cast<const u8*>(in.data()), columns,
                                           in.full_scale());
    }
    team.sync();
    // A sample that is not finite spoils every row, and an overflow its own.
    const auto finish = [&](auto members, u32 row) {
      Real sum = partial[u64{members.rank()} * apart + row];
      for (u32 i = members.rank() + members.size(); i < partials; i += members.size())
        sum += partial[u64{i} * apart + row];
      sum = members.sum(sum);
      if (members.rank() == 0) out[row] = sum;
      flags |= is_nan(sum * 0) ? RecordFlag::has_nan : 0;
    };
    if (partials < 32) {
      for (const u32 row : team.indices(rows)) finish(Solo{}, row);
    } else {
      for (const u32 row : team.warp_indices(rows)) finish(team.warp(), row);
    }
    out.flag(detail::merged_flags(team, flags));
  }

 private:
  static constexpr u32 tile = 8;
  // The numbers in one load.
  static constexpr u32 pack_size = (detail::gpu_code ? 16 : 32) / sizeof(Real);

  template <class T>
  struct alignas(detail::gpu_code ? pack_size * sizeof(T) : sizeof(T)) Pack {
    T at[pack_size];
  };

  // A GPU copies a pack with one load, and a CPU would do so in halves.
  template <class T>
  using Loaded = typename detail::Choose<detail::gpu_code, const Pack<T>, const Pack<T>&>::Type;

  // On a GPU: the threads that share a row, and their sums once each whole warp has added its own.
  HEADRACE_FN static constexpr u32 strands_of(u32 columns) {
    if (columns >= 8192) return 1U << highest_bit(columns / 32);
    if (columns >= 512) return columns >= 2048 ? 128 : columns >= 1024 ? 64 : 32;
    return columns >= 64 ? 16 : columns >= 16 ? 4 : 1;
  }
  HEADRACE_FN static constexpr u32 partials_of(u32 columns) {
    return strands_of(columns) < 32 ? strands_of(columns) : strands_of(columns) / 32;
  }

  // Sums every `step`th pack of `count` rows, from pack `start`. Rows that a GPU cannot load in
  // packs go number by number, as does the end of any row.
  template <class Sample>
  HEADRACE_FN static void multiply(const Real* rows, u32 count, u32 columns, const Sample* in,
                                   u32 start, u32 step, Real (&totals)[tile]) {
    constexpr u32 ways = detail::gpu_code ? 1 : pack_size;
    const u32 packs = detail::gpu_code && columns % pack_size != 0 ? 0 : columns / pack_size;
    const auto row = [=](u32 r) { return rows + u64{lesser(r, count - 1)} * columns; };
    Real sums[tile][ways] = {};
    HEADRACE_ROLLED
    for (u32 p = start; p < packs; p += step) {
      Loaded<Sample> x = reinterpret_cast<const Pack<Sample>*>(in)[p];
      HEADRACE_UNROLL
      for (u32 r = 0; r < tile; ++r) {
        Loaded<Real> m = reinterpret_cast<const Pack<Real>*>(row(r))[p];
        HEADRACE_UNROLL
        for (u32 j = 0; j < pack_size; ++j) {
          sums[r][j % ways] = detail::add_product<Real>(sums[r][j % ways], m.at[j], Real(x.at[j]));
        }
      }
    }
    HEADRACE_UNROLL
    for (u32 r = 0; r < tile; ++r) totals[r] = detail::fold(sums[r], ways, Plus{});
    if (packs * pack_size == columns) return;
    const auto add_column = [&](u32 c) {
      HEADRACE_UNROLL
      for (u32 r = 0; r < tile; ++r)
        totals[r] = detail::add_product<Real>(totals[r], row(r)[c], Real(in[c]));
    };
    u32 c = packs * pack_size + start;
    HEADRACE_ROLLED
    for (; detail::gpu_code && c + (pack_size - 1) * step < columns; c += pack_size * step) {
      HEADRACE_UNROLL
      for (u32 j = 0; j < pack_size; ++j) add_column(c + j * step);
    }
    HEADRACE_ROLLED
    for (; c < columns; c += step) add_column(c);
  }
};

}  // namespace headrace
