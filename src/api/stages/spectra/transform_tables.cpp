// Plans a Fourier transform for both processors, and works out its tables in float64.
#include <algorithm>
#include <cstring>

#include "api/stages/spectra/cpu_passes.hpp"
#include "api/stages/spectra/owned_arrays.hpp"
#include "backend/compiler_text.hpp"
#include "base/node_error.hpp"
#include "base/text.hpp"

namespace headrace::detail::fourier {
namespace {

u32 largest_factor(u32 n) {
  while (least_factor(n) != n) n /= least_factor(n);
  return n;
}

// As one tile, or else as the squarest table.
std::optional<TransformPlan> gpu_plan_for(u32 length, u32 padded, u32 value_bytes) {
  u32 rows = 1;
  for (u32 each = 2; each * each <= padded && !TileLayout{padded, value_bytes}.fits(); ++each) {
    if (padded % each == 0) rows = each;
  }
  if (!TileLayout{rows, value_bytes}.fits() || !TileLayout{padded / rows, value_bytes}.fits())
    return std::nullopt;
  return TransformPlan{length, rows, padded / rows};
}

// Short signals fill the lanes if there are enough of them. Others become the table that leaves the
// fewest lanes idle, and then the squarest.
TransformPlan cpu_plan_for(u32 length, u32 padded, Lie signals, u32 count, u32 width) {
  TransformPlan best{length, 1, padded};
  if (2 * count > width && (signals == Lie::across || padded <= 128)) return best;
  const auto cost = [=](TransformPlan plan) {
    return u64{round_up(plan.rows, width)} * plan.columns +
           u64{round_up(plan.columns, width)} * plan.rows + 4 * (plan.rows + plan.columns);
  };
  for (u32 rows = 2; rows * rows <= padded; ++rows) {
    const TransformPlan plan{length, rows, padded / rows};
    if (padded % rows == 0 && cost(plan) < cost(best)) best = plan;
  }
  return best;
}

// The least length from `least` on that makes a table of whole vectors and few passes.
u32 fast_length(u32 least) {
  const u32 unit = least > 256 ? 64 : 8;
  u32 length = round_up(least, unit);
  while (largest_factor(length) > 5) length += unit;
  return length;
}

template <class Real>
Complex<Real>* put_roots(Complex<Real>* to, u32 count, u32 of, u64 power = 1) {
  for (u64 k = 0; k < count; ++k) *to++ = root_of_unity<Real>(k * power, of);
  return to;
}

template <class Real>
void derive_tile_roots(Derive& derive, Array<Complex<Real>>& member, u32 length) {
  const TileLayout layout{length, sizeof(Complex<Real>)};
  std::vector<Complex<Real>> roots;
  for (u32 done = 1; done * layout.radix(done) < length; done *= layout.radix(done)) {
    const u32 count = length / done / layout.radix(done);
    roots.resize(roots.size() + 2 * count);
    Complex<Real>* to = roots.data() + roots.size() - 2 * count;
    put_roots(put_roots(to, count, length / done), count, length / done, 4);
  }
  std::ranges::copy(roots, derive(member, u32(roots.size())));
}

template <class Real>
void derive_chirp(Derive& derive, TransformTables<Real>& tables, u32 length, u32 padded) {
  Complex<Real>* chirp = derive(tables.chirp, length);
  std::vector<c128> wrapped(padded, c128{0, 0});
  for (u64 k = 0; k < length; ++k) {
    const c128 z = root_of_unity<double>(k * k, 2 * u64{length});
    chirp[k] = Complex<Real>(z);
    wrapped[k] = wrapped[(padded - k) % padded] = conj(z) / padded;
  }
  CpuTransform<double>::in_place(wrapped.data(), padded);
  std::ranges::transform(wrapped, derive(tables.chirp_spectrum, padded),
                         [](c128 z) { return Complex<Real>(z); });
}

}  // namespace

std::optional<TransformPlan> plan_for(u32 length, u32 value_bytes) {
  if (length > 1U << 24) return std::nullopt;
  if (largest_factor(length) <= largest_gpu_prime) {
    if (const auto plan = gpu_plan_for(length, length, value_bytes)) return plan;
  }
  return gpu_plan_for(length, fast_length(2 * length - 1), value_bytes);
}

std::string transform_type(const std::string& node, u32 length, Dtype real) {
  const std::optional<TransformPlan> plan = plan_for(length, 2 * size_of(real));
  if (!plan) {
    refuse(node, "cannot transform " + number_text(length) + " points in " +
                     std::string(name_of(real)) + "; cut the records with a `window` of at most " +
                     number_text(real == Dtype::float32 ? 1U << 22 : 1U << 20));
  }
  return "headrace::detail::fourier::Transform<" + type_name(real) + ", " + number_text(length) +
         ", " + number_text(plan->rows) + ", " + number_text(plan->columns) + ">";
}

// `cpu_roots` has those of the columns' count. A table's also has those of the rows' count, the
// first `columns` of its whole size, and `Lanes` with each lane's factor for each row.
template <class Real>
void CpuTransform<Real>::derive_for_cpu(Derive& derive, u32 length, u32 padded, Lie signals,
                                        u32 count) {
  constexpr u32 width = Lanes<Real>::width;
  if (padded != length) derive_chirp(derive, *this, length, padded);
  if (largest_factor(length) <= largest_cpu_prime) padded = length;
  this->cpu_plan = cpu_plan_for(length, padded, signals, count, width);
  const u32 rows = this->cpu_plan.rows;
  const u32 columns = this->cpu_plan.columns;
  Complex<Real>* to =
      derive(this->cpu_roots, rows == 1 ? columns : 2 * columns + (1 + width) * rows);
  to = put_roots(to, columns, columns);
  if (rows == 1) return;
  to = put_roots(put_roots(to, rows, rows), columns, padded);
  for (u64 row = 0; row < rows; ++row) {
    Lanes<Real> lanes;
    for (u32 lane = 0; lane < width; ++lane) {
      const Complex<Real> root = root_of_unity<Real>(row * lane, padded);
      lanes.re[lane] = root.re;
      lanes.im[lane] = root.im;
    }
    copy_memory(to + row * width, &lanes, sizeof lanes);
  }
}

template <class Real>
void CpuTransform<Real>::derive(Derive& derive, u32 length, Lie signals, u32 count) {
  const TransformPlan plan = this->plan = plan_for(length, sizeof(Complex<Real>)).value();
  derive_for_cpu(derive, length, plan.padded(), signals, count);
  derive_tile_roots(derive, this->row_roots, plan.columns);
  if (plan.rows == 1) return;
  derive_tile_roots(derive, this->column_roots, plan.rows);
  Complex<Real>* factors = derive(this->factors, plan.rows + plan.columns);
  put_roots(put_roots(factors, plan.rows, plan.rows), plan.columns, plan.padded());
}

template <class Real>
void CpuTransform<Real>::in_place(Complex<Real>* signal, u32 length) {
  std::vector<c128> wide(signal, signal + length);
  const bool is_direct = largest_factor(length) <= largest_cpu_prime;
  OwnedArrays arrays;
  CpuTransform<double> transform;
  transform.derive_for_cpu(arrays, length, is_direct ? length : fast_length(2 * length - 1),
                           Lie::along, 1);
  const u64 scratch_bytes = transform.scratch_bytes(1);
  const auto shared_bytes = u32(transform.shared_bytes(1));
  Scratch scratch(nullptr, 0, arrays.allocate(scratch_bytes), scratch_bytes, false);
  const StoredRows<double> values{wide.data(), length};
  transform.run<Lie::along>(HostTeam({}, 0, 1, nullptr, {}, {}), {1, length, length}, values,
                            values, scratch, {arrays.allocate(shared_bytes), shared_bytes});
  std::ranges::transform(wide, signal, [](c128 z) { return Complex<Real>(z); });
}

template void CpuTransform<float>::derive(Derive&, u32, Lie, u32);
template void CpuTransform<double>::derive(Derive&, u32, Lie, u32);
template void CpuTransform<float>::in_place(c64*, u32);
template void CpuTransform<double>::in_place(c128*, u32);

}  // namespace headrace::detail::fourier
