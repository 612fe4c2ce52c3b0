// Works out the gain with which a linear system's state follows its limited outputs.
//
// It is the gain of the Kalman predictor that blames a cut in the outputs on noise in the inputs.
// So the state goes where the least change of the inputs would have led that needs no cut. For a
// stable inverse that is b / d, and with no d it is the quickest gain that is stable.
#include "api/stages/anti_windup.hpp"

#include <algorithm>
#include <cmath>
#include <headrace/detail/platform/vectorised.hpp>
#include <utility>
#include <vector>

namespace headrace::detail {
namespace {

// Noise of this relative variance in each state and output gives every system a solution.
constexpr double least_variance = 1e-9;
// Each doubles the number of records that the solution looks back over.
constexpr u32 most_doublings = 32;

class DenseMatrix {
 public:
  DenseMatrix(u32 rows, u32 columns, std::span<const double> values = {})
      : rows_(rows), columns_(columns), values_(values.begin(), values.end()) {
    values_.resize(u64{rows} * columns);
  }

  double* operator[](u32 row) { return &values_[u64{row} * columns_]; }
  const double* operator[](u32 row) const { return &values_[u64{row} * columns_]; }
  const std::vector<double>& values() const { return values_; }

  DenseMatrix transposed() const {
    DenseMatrix result(columns_, rows_);
    for (u32 i = 0; i < rows_; ++i) {
      for (u32 j = 0; j < columns_; ++j) result[j][i] = (*this)[i][j];
    }
    return result;
  }

  DenseMatrix plus(double factor, const DenseMatrix& other) const {
    DenseMatrix result = *this;
    for (u32 i = 0; i < rows_; ++i) result.add_to_row(i, factor, other[i]);
    return result;
  }
  DenseMatrix operator+(const DenseMatrix& other) const { return plus(1, other); }
  DenseMatrix operator-(const DenseMatrix& other) const { return plus(-1, other); }

  DenseMatrix operator*(const DenseMatrix& other) const {
    DenseMatrix result(rows_, other.columns_);
    for (u32 i = 0; i < rows_; ++i) {
      for (u32 k = 0; k < columns_; ++k) result.add_to_row(i, (*this)[i][k], other[k]);
    }
    return result;
  }

  // By Gauss-Jordan elimination, with the largest pivot of each column.
  DenseMatrix inverse() const {
    DenseMatrix left = *this;
    DenseMatrix right(rows_, rows_);
    for (u32 i = 0; i < rows_; ++i) right[i][i] = 1;
    for (u32 k = 0; k < rows_; ++k) {
      u32 pivot = k;
      for (u32 i = k; i < rows_; ++i) {
        if (std::abs(left[i][k]) > std::abs(left[pivot][k])) pivot = i;
      }
      const double scale = 1 / left[pivot][k];
      for (DenseMatrix* side : {&left, &right}) {
        for (u32 j = 0; j < rows_; ++j) {
          std::swap((*side)[k][j], (*side)[pivot][j]);
          (*side)[k][j] *= scale;
        }
      }
      for (u32 i = 0; i < rows_; ++i) {
        const double factor = i == k ? 0 : -left[i][k];
        left.add_to_row(i, factor, left[k]);
        right.add_to_row(i, factor, right[k]);
      }
    }
    return right;
  }

  double squares_in_row(u32 row) const {
    double sum = 0;
    for (u32 j = 0; j < columns_; ++j) sum += (*this)[row][j] * (*this)[row][j];
    return sum;
  }
  bool is_finite() const {
    return std::ranges::all_of(values_, [](double value) { return std::isfinite(value); });
  }

 private:
  // Most of a controller's numbers are zeros.
  void add_to_row(u32 row, double factor, const double* added) {
    if (factor == 0) return;
    vectorised([=, to = (*this)[row], count = u64{columns_}] {
      for (u64 j = 0; j < count; ++j) to[j] += factor * added[j];
    });
  }

  u32 rows_;
  u32 columns_;
  std::vector<double> values_;
};

// Solves p = a p (1 + g p)^-1 a' + q by the doubling algorithm. An unstable state that no output
// shows has no solution, and ends the search with the others' so far.
DenseMatrix solve_riccati(DenseMatrix a, DenseMatrix g, DenseMatrix q, u32 states) {
  for (u32 doubling = 0; doubling < most_doublings; ++doubling) {
    DenseMatrix sum = q * g;
    for (u32 i = 0; i < states; ++i) sum[i][i] += 1;
    const DenseMatrix inverse = sum.inverse();
    const DenseMatrix damped = a * inverse;
    const DenseMatrix transposed = a.transposed();
    const DenseMatrix added = damped * q * transposed;
    if (!added.is_finite()) break;
    q = q + added;
    bool has_settled = true;
    for (u32 i = 0; i < states; ++i) has_settled &= std::abs(added[i][i]) <= 1e-12 * q[i][i];
    if (has_settled) break;
    g = g + transposed * (g * inverse) * a;
    a = damped * a;
  }
  return q;
}

}  // namespace

void find_anti_windup(const LinearSystem& system, std::span<double> gain) {
  const u32 states = system.states;
  const DenseMatrix a(states, states, system.a);
  const DenseMatrix b(states, system.inputs, system.b);
  const DenseMatrix c(system.outputs, states, system.c);
  const DenseMatrix d(system.outputs, system.inputs, system.d);

  // The covariances that inputs of variance 1 give the states, the outputs, and both together.
  DenseMatrix q = b * b.transposed();
  DenseMatrix r = d * d.transposed();
  const DenseMatrix s = b * d.transposed();
  const auto or_one = [](double variance) { return variance > 0 ? variance : 1; };
  double variances = 0;
  for (u32 i = 0; i < states; ++i) variances += q[i][i];
  const double usual = or_one(variances / states);
  for (u32 i = 0; i < states; ++i) q[i][i] += least_variance * usual;
  for (u32 i = 0; i < system.outputs; ++i)
    r[i][i] += least_variance * or_one(r[i][i] + usual * c.squares_in_row(i));

  const DenseMatrix weights = r.inverse();
  const DenseMatrix direct = s * weights;
  const DenseMatrix p = solve_riccati(a - direct * c, c.transposed() * weights * c,
                                      q - direct * s.transposed(), states);
  const DenseMatrix shown = p * c.transposed();
  const DenseMatrix found = (a * shown + s) * (c * shown + r).inverse();
  if (found.is_finite()) std::ranges::copy(found.values(), gain.begin());
}

}  // namespace headrace::detail
