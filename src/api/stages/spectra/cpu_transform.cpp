// Shares a transform out among the CPU's threads, and moves its values through their tiles.
#include "api/stages/spectra/cpu_transform.hpp"

#include <algorithm>

#include "api/stages/spectra/cpu_passes.hpp"

namespace headrace::detail::fourier {
namespace {

// The memory of one call, counted in `Lanes`. A thread's own lies in its `SharedMemory` if that
// leaves a GPU's block no worse off, since both processors get the same amounts.
template <class Real>
struct CpuMemory {
  static constexpr u32 width = Lanes<Real>::width;
  static constexpr u64 most_shared_bytes = 44 * 1024;
  static constexpr u32 most_threads_in_scratch = 16;

  CpuMemory(TransformPlan plan, u32 count)
      : tile(std::max(plan.rows, plan.columns)),
        table(plan.rows > 1 ? u64{divide_up(plan.rows, width)} * plan.columns : 0),
        shares_signals(table * sizeof(Lanes<Real>) > TileLayout::most_bytes),
        own(2 * tile + (shares_signals ? 0 : table)),
        threads(std::min(most_threads_in_scratch, shares_signals   ? ~0U
                                                  : plan.rows == 1 ? divide_up(count, width)
                                                                   : count)),
        product(plan.convolves() ? u64{count} * plan.padded() : 0) {}

  // With room to start at a line.
  static u64 bytes_of(u64 lanes) { return (lanes + 1) * sizeof(Lanes<Real>); }
  static Lanes<Real>* aligned(u8* memory) {
    return reinterpret_cast<Lanes<Real>*>(
        round_up<u64>(bit_cast<u64>(memory), sizeof(Lanes<Real>)));
  }

  bool is_shared() const { return bytes_of(own) <= most_shared_bytes; }
  u64 shared_bytes() const { return is_shared() ? bytes_of(own) : 0; }
  u64 lanes_bytes() const {
    return bytes_of((shares_signals ? table : 0) + (is_shared() ? 0 : threads * own));
  }
  u64 scratch_bytes() const { return lanes_bytes() + Scratch::bytes<Complex<Real>>(product); }

  u64 tile;
  u64 table;            // between a signal's columns and its rows
  bool shares_signals;  // the whole team works on each, with one table
  u64 own;
  u32 threads;  // that work, if their own memory is in the scratch
  u64 product;  // of Bluestein's method, in values
};

// Calls `use(part, first_row)` for the parts of a patch whose indices are below `limit`.
template <class Use>
void below(u32 limit, Patch patch, Use use) {
  const u32 reach = patch.index + (patch.lie == Lie::along ? patch.lanes : 1);
  const u32 rows = patch.rows;
  patch.rows = reach > limit ? 0 : std::min(rows, (limit - reach) / patch.step + 1);
  use(patch, 0);
  const u32 index = patch.index + patch.rows * patch.step;
  if (patch.rows < rows && index < limit)
    use(Patch{patch.signal, index, patch.step, 1, limit - index, patch.lie}, patch.rows);
}

// One thread's part in transforms of a plan's padded length.
template <class Real>
class CpuWork {
 public:
  CpuWork(const TransformTables<Real>& tables, const HostTeam& team, const CpuMemory<Real>& memory,
          Scratch& scratch, SharedMemory shared)
      : team_(team),
        rows_(tables.cpu_plan.rows),
        columns_(tables.cpu_plan.columns),
        row_roots_(tables.cpu_roots.data()),
        shares_signals_(memory.shares_signals),
        threads_(memory.is_shared() ? team.size() : std::min(team.size(), memory.threads)) {
    Lanes<Real>* common = memory.aligned(scratch.take<u8>(memory.lanes_bytes()));
    tile_ = memory.is_shared() ? memory.aligned(shared.take<u8>(memory.shared_bytes()))
                               : common + (shares_signals_ ? memory.table : 0) +
                                     team.rank() % threads_ * memory.own;
    spare_ = tile_ + memory.tile;
    table_ = shares_signals_ ? common : spare_ + memory.tile;
  }

  void run(Batch batch, PatchSource<Real> source, PatchSink<Real> sink) {
    batch_ = batch, source_ = source, sink_ = sink;
    if (rows_ == 1) {
      for (const u32 group : own(divide_up(batch.count, width))) transform_signals(group * width);
      return;
    }
    const auto own_tiles = [&](u32 count) {
      const u32 tiles = divide_up(count, width);
      return shares_signals_ ? own(tiles) : Indices{0, tiles, 1};
    };
    for (const u32 signal : shares_signals_ ? Indices{0, batch.count, 1} : own(batch.count)) {
      if (shares_signals_ && signal != 0) team_.sync();
      for (const u32 tile : own_tiles(columns_)) transform_columns(signal, tile * width);
      if (shares_signals_) team_.sync();
      for (const u32 tile : own_tiles(rows_)) transform_rows(signal, tile * width);
    }
  }

 private:
  static constexpr u32 width = Lanes<Real>::width;

  Indices own(u32 count) const {
    const u32 each = divide_up(count, threads_);
    const u32 first = std::min(team_.rank() * each, count);
    return {first, std::min(first + each, count), 1};
  }

  void fill(Patch patch) const {
    u32 filled = 0;
    below(batch_.filled, patch, [&](const Patch& part, u32 first) {
      source_.fill(source_.source, part, tile_ + first);
      filled = first + part.rows;
    });
    std::fill(tile_ + filled, tile_ + patch.rows, Lanes<Real>{});
  }

  void drain(Patch patch, const Lanes<Real>* results) const {
    below(batch_.kept, patch,
          [&](const Patch& part, u32 first) { sink_.drain(sink_.sink, part, results + first); });
  }

  void transform_signals(u32 first) const {
    const Patch patch{first, 0, 1, columns_, std::min(width, batch_.count - first), Lie::across};
    fill(patch);
    drain(patch, transform_tile(tile_, spare_, columns_, row_roots_));
  }

  // Each result is multiplied by the root of its row times its column. That is the product of the
  // root for the tile's first column, which has two factors itself, and one for each lane.
  void transform_columns(u32 signal, u32 first) const {
    const u32 lanes = std::min(width, columns_ - first);
    const Complex<Real>* column_roots = row_roots_ + columns_;
    fill({signal, first, columns_, rows_, lanes, Lie::along});
    Lanes<Real>* results = transform_tile(tile_, spare_, rows_, column_roots);
    vectorised([=, rows = rows_, columns = columns_, table = table_ + first] {
      const Complex<Real>* fine_roots = column_roots + rows;
      const Complex<Real>* lane_roots = fine_roots + columns;
      u32 coarse = 0;
      u32 fine = 0;
      for (u64 top = 0; top < rows; top += width) {
        Vectors<Real> square[width];
        for (u64 i = 0; i < width; ++i) {
          if (top + i >= rows) {
            square[i].set(Vectors<Real>{});
            continue;
          }
          Vectors<Real> by_lane;
          copy_memory(&by_lane.re, lane_roots + (top + i) * width, sizeof by_lane.re);
          copy_memory(&by_lane.im, lane_roots + (top + i) * width + width / 2, sizeof by_lane.im);
          square[i].set(times(reinterpret_cast<Vectors<Real>*>(results)[top + i] * by_lane,
                              column_roots[coarse] * fine_roots[fine]));
          fine += first;
          if (fine >= columns) fine -= columns, ++coarse;
        }
        transpose(square);
        auto* to = reinterpret_cast<Vectors<Real>*>(table + top / width * columns);
        unrolled<0, width>([&](auto lane) {
          if (lane < lanes) to[lane].set(square[lane]);
        });
      }
    });
  }

  void transform_rows(u32 signal, u32 first) const {
    drain({signal, first, rows_, columns_, std::min(width, rows_ - first), Lie::along},
          transform_tile(table_ + u64{first} / width * columns_, spare_, columns_, row_roots_));
  }

  const HostTeam& team_;
  u32 rows_;
  u32 columns_;
  const Complex<Real>* row_roots_;
  bool shares_signals_;
  u32 threads_;
  Lanes<Real>* tile_;
  Lanes<Real>* spare_;
  Lanes<Real>* table_;
  Batch batch_{};
  PatchSource<Real> source_{};
  PatchSink<Real> sink_{};
};

// Multiplies each value of a patch, or its conjugate, by the factor at its index.
template <class Real, bool Conjugates>
void multiply_patch(const Patch& patch, const Complex<Real>* factors,
                    Lanes<Real>* __restrict rows) {
  each_row_of<Lanes<Real>::width, Lie::along>(
      patch, [&](u64 row, auto lanes, auto /*signal_step*/, auto index_step) {
        Lanes<Real>& values = rows[row];
        for (u64 lane = 0; lane < lanes; ++lane) {
          const Complex<Real> z =
              Complex<Real>{values.re[lane], Conjugates ? -values.im[lane] : values.im[lane]} *
              factors[patch.index + row * patch.step + lane * index_step];
          values.re[lane] = z.re;
          values.im[lane] = z.im;
        }
      });
}

// The caller's ends, with the chirp of Bluestein's method.
template <class Real>
struct Chirped {
  static void fill(const void* erased, const Patch& patch, Lanes<Real>* rows) {
    const Chirped& own = *static_cast<const Chirped*>(erased);
    own.source.fill(own.source.source, patch, rows);
    multiply_patch<Real, false>(patch, own.chirp, rows);
  }
  // The rows are those of the thread's own tile.
  static void drain(const void* erased, const Patch& patch, const Lanes<Real>* rows) {
    const Chirped& own = *static_cast<const Chirped*>(erased);
    multiply_patch<Real, true>(patch, own.chirp, const_cast<Lanes<Real>*>(rows));
    own.sink.drain(own.sink.sink, patch, rows);
  }

  PatchSource<Real> source;
  PatchSink<Real> sink;
  const Complex<Real>* chirp;
};

}  // namespace

template <class Real>
u64 CpuTransform<Real>::scratch_bytes(u32 count) const {
  return std::max(CpuMemory<Real>(this->cpu_plan, count).scratch_bytes(),
                  this->plan.scratch_bytes(count, sizeof(Complex<Real>)));
}

template <class Real>
u64 CpuTransform<Real>::shared_bytes(u32 count) const {
  return std::max<u64>(CpuMemory<Real>(this->cpu_plan, count).shared_bytes(),
                       this->plan.shared_bytes(count, sizeof(Complex<Real>)));
}

template <class Real>
void CpuTransform<Real>::run_erased(const HostTeam& team, Batch batch, PatchSource<Real> source,
                                    PatchSink<Real> sink, Scratch& scratch,
                                    SharedMemory shared) const {
  const CpuMemory<Real> memory(this->cpu_plan, batch.count);
  CpuWork<Real> work(*this, team, memory, scratch, shared);
  if (!this->cpu_plan.convolves()) return work.run(batch, source, sink);

  const u32 padded = this->cpu_plan.padded();
  const Chirped<Real> chirped{source, sink, this->chirp.data()};
  const StoredRows<Real> product{scratch.take<Complex<Real>>(memory.product), padded};
  const auto multiply = [product, spectrum = this->chirp_spectrum.data()](u32 signal, Index k,
                                                                          Complex<Real> z) {
    product(signal, k, conj(z * spectrum[k]));
  };
  work.run({batch.count, batch.filled, padded}, {Chirped<Real>::fill, &chirped},
           {drain_patch<Real, Lie::along, decltype(multiply)>, &multiply});
  team.sync();
  work.run({batch.count, padded, batch.kept},
           {fill_patch<Real, Lie::along, StoredRows<Real>>, &product},
           {Chirped<Real>::drain, &chirped});
}

template u64 CpuTransform<float>::scratch_bytes(u32) const;
template u64 CpuTransform<double>::scratch_bytes(u32) const;
template u64 CpuTransform<float>::shared_bytes(u32) const;
template u64 CpuTransform<double>::shared_bytes(u32) const;
template void CpuTransform<float>::run_erased(const HostTeam&, Batch, PatchSource<float>,
                                              PatchSink<float>, Scratch&, SharedMemory) const;
template void CpuTransform<double>::run_erased(const HostTeam&, Batch, PatchSource<double>,
                                               PatchSink<double>, Scratch&, SharedMemory) const;

}  // namespace headrace::detail::fourier
