// The `matvec` stage: a matrix-vector product.
#pragma once

#include <headrace/stages/common/flags.hpp>
#include <headrace/stages/servo/row_sums.hpp>

namespace headrace {

// What selects the stage's types.
struct MatvecSettings {
  enum class Precision : u8 { automatic, float16, float32, float64 };

  Precision precision = Precision::automatic;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(precision, {.name = "precision",
                        .help = "The matrix's type; with float16, the sums are float32",
                        .choices = "auto|float16|float32|float64",
                        .fixed = true});
  }
};

// `Real` is the type of the arithmetic and the output, and `Weight` that of the matrix.
template <class Real, class Weight = Real>
struct Matvec : MatvecSettings {
  static constexpr const char* help = "Multiplies a matrix by each record";
  static constexpr u32 own_flags = detail::sample_flags;

  Array<Weight> matrix;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(matrix, {.name = "matrix",
                     .help = "A row for each output, and a column for each sample",
                     .min = -detail::largest,
                     .max = detail::largest,
                     .along = Along::items});
    MatvecSettings::parameters(declare);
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
    return Scratch::bytes<Real>(u64{part.items.size() | 1} *
                                Sums::partials_of(part.shape.size(), true));
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, Part part, Scratch& scratch) const {
    const u32 rows = out.size();
    const u32 columns = part.shape.size();
    const u32 partials = Sums::partials_of(columns);
    const u32 apart = rows | 1;  // keeps a row's partial sums in different banks
    Real* partial = partials > 1 ? scratch.take<Real>(u64{apart} * partials) : out.data();
    Sums(matrix, part.items.first, rows, columns).write(team, in.data(), partial, apart);
    // Sums do not show a saturated integer. Every lane reads all the samples, so one looks.
    u32 flags = 0;
    if (!is_float<Sample> && in.full_scale() != 0 && part.items.first == 0) {
      flags = detail::doubts_among<Sample>(team, reinterpret_cast<const u8*>(in.data()), columns,
                                           in.full_scale());
    }
    team.sync();
    flags |= add_up(team, partial, partials, apart, out.data(), rows);
    out.flag(detail::merged_flags(team, flags));
  }

 private:
  using Sums = detail::RowSums<Real, Weight>;

  // Gives this member's flags. A sample that is not finite spoils every row, and an overflow its
  // own.
  template <class Team>
  HEADRACE_FN static u32 add_up(Team team, const Real* partial, u32 partials, u32 apart, Real* out,
                                u32 rows) {
    if (!detail::gpu_code && partials == 1) {
      const u32 doubts = detail::doubts_among<Real>(team, reinterpret_cast<const u8*>(out), rows,
                                                    detail::whole_scale);
      return doubts != 0 ? RecordFlag::has_nan : 0;
    }
    u32 flags = 0;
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
    return flags;
  }
};

}  // namespace headrace
