// Runs the GPU's Fourier transform on CPU threads, which stand for two blocks of three.
// tests/python compares the stages with SciPy.
#include <barrier>
#include <complex>
#include <deque>
#include <numbers>
#include <thread>

#include "api/stages/spectra/cpu_transform.hpp"
#include "api/stages/spectra/owned_arrays.hpp"
#include "support/stage_harness.hpp"

namespace headrace::test {
namespace {

using detail::fourier::Lie;

struct ThreadsAsBlock {
  static constexpr u32 size = 3;

  Indices indices(u32 count) const { return {rank, count, size}; }
  void sync() const { barrier->arrive_and_wait(); }

  u32 rank;
  std::barrier<>* barrier;
};

struct ThreadsAsBlocks {
  static u32 blocks() { return 2; }
  u32 block_index() const { return index; }
  ThreadsAsBlock block() const { return own; }
  void sync() const { barrier->arrive_and_wait(); }

  u32 index;
  ThreadsAsBlock own;
  std::barrier<>* barrier;
};

// Compares some bins of each signal with their definition.
template <class Real, u32 Length, u32 Rows, u32 Columns, Lie Signals = Lie::along>
void expect_transforms(u32 count) {
  SCOPED_TRACE(Length);
  detail::OwnedArrays arrays;
  detail::fourier::CpuTransform<Real> tables;
  tables.derive(arrays, Length, Signals, count);
  ASSERT_EQ(std::pair(tables.plan.rows, tables.plan.columns), std::pair(Rows, Columns));
  const detail::fourier::Transform<Real, Length, Rows, Columns> transform{tables};
  const u64 scratch_bytes = tables.plan.scratch_bytes(count, sizeof(Complex<Real>));
  const u32 shared_bytes = tables.plan.shared_bytes(count, sizeof(Complex<Real>));
  u8* memory = arrays.allocate(scratch_bytes);

  const Numbers parts = noise(2 * count * Length, -100, 100, Length);
  const auto source = [&](u32 signal, u64 i) {
    const u64 place = 2 * (u64{signal} * Length + i);
    return Complex<Real>(Real(parts.at(place)), Real(parts.at(place + 1)));
  };
  std::vector<Complex<Real>> bins(u64{count} * Length);
  std::barrier<> all(ThreadsAsBlocks::blocks() * ThreadsAsBlock::size);
  std::deque<std::barrier<>> of_blocks;
  std::vector<std::jthread> threads;
  for (u32 block = 0; block < ThreadsAsBlocks::blocks(); ++block) {
    const SharedMemory shared(arrays.allocate(shared_bytes), shared_bytes);
    std::barrier<>& own = of_blocks.emplace_back(ThreadsAsBlock::size);
    for (u32 rank = 0; rank < ThreadsAsBlock::size; ++rank) {
      threads.emplace_back([&, shared, team = ThreadsAsBlocks{block, {rank, &own}, &all}] {
        Scratch scratch(nullptr, 0, memory, scratch_bytes, false);
        transform.template run<Signals>(team, {count, Length, Length}, source,
                                        detail::fourier::StoredRows<Real>{bins.data(), Length},
                                        scratch, shared);
      });
    }
  }
  threads.clear();

  for (u64 place = 0; place < bins.size(); place += bins.size() / 97 + 1) {
    std::complex<double> sum;
    for (u64 i = 0; i < Length; ++i) {
      const Complex<Real> z = source(u32(place / Length), i);
      sum += std::complex<double>(z.re, z.im) *
             std::polar(1.0, -2 * std::numbers::pi * double(place * i % Length) / Length);
    }
    const double error = std::abs(sum - std::complex<double>(bins[place].re, bins[place].im));
    ASSERT_LT(error, std::sqrt(Length) * (sizeof(Real) == 4 ? 2e-4 : 1e-10)) << place;
  }
}

TEST(GpuTransform, takes_signals_that_fit_in_a_tile) {
  expect_transforms<float, 7, 1, 7>(5);
  expect_transforms<float, 4096, 1, 4096>(3);
  expect_transforms<double, 390, 1, 390, Lie::across>(21);
}

TEST(GpuTransform, takes_a_long_signal_as_a_table) { expect_transforms<float, 6000, 75, 80>(2); }

TEST(GpuTransform, takes_a_prime_length_as_a_convolution) {
  expect_transforms<float, 17, 1, 40>(9);
}

}  // namespace
}  // namespace headrace::test
