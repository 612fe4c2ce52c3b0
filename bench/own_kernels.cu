// The variants that use `Resident`: a doorbell, channels and `iterate`.
#include "baselines/baselines.hpp"
#include "baselines/sweep.cuh"
#include "jacobi.hpp"
#include "own_kernels.hpp"

namespace headrace::bench {
namespace {

struct Words {
  u32 each[8];
};

__global__ void listen(Lease lease, Doorbell bell) {
  for (Grid grid(lease); grid.next(bell);) {
  }
}

__global__ void add_one(Lease lease, Channel<Words> in, Channel<Words> out) {
  Grid grid(lease);
  while (Received<Words> words = grid.next(in, out)) {
    for (u32& word : words.value.each) ++word;
    grid.send_relaxed(out, words.value);
  }
}

// For a plate that is too large for the chip. It ends in `even` after an even number of sweeps.
struct JacobiInMemory {
  static constexpr bool gpu_only = true;
  static constexpr u32 side = 4096;
  static constexpr u32 threads = side / 4;
  static constexpr u32 patch_rows = 4;

  float* even;
  float* odd;

  template <class Loop>
  __device__ bool step(Loop& loop) const {
    const u32 block = loop.block_index();
    const u32 first = side / patch_rows * block / loop.blocks();
    const u32 limit = side / patch_rows * (block + 1) / loop.blocks();
    const bool is_odd = loop.steps() % 2 != 0;
    float change = 0;
    // Going back and forth, it begins with the rows that are still in the cache.
    for (u32 i = 0; i < limit - first; ++i) {
      const u32 row = (is_odd ? limit - 1 - i : first + i) * patch_rows;
      change = fmaxf(change, sweep_patch<patch_rows>(is_odd ? odd : even, is_odd ? even : odd, side,
                                                     row, threadIdx.x * 4));
    }
    if (loop.steps() % 100 == 99) return loop.max(change) >= 0;
    loop.sync_with(block - 1, block + 1);
    return true;
  }
};

template <class Step>
Measurement solve_with(Resident& gpu, const Step& step, float* cells, u32 blocks, Plate& plate,
                       u32 count) {
  return plate.time(
      count, [&] { gpu.write(cells, plate.start); },
      [&] {
        require(iterate(gpu, step, {blocks, plate.sweeps}).wait(wait_limit),
                "a solve does not end");
      },
      [&](std::vector<float>& solved) { gpu.read(solved, cells); });
}

}  // namespace

Measurement ping_by_doorbell(u32 count) {
  Resident gpu;
  const Doorbell bell = gpu.doorbell(1);
  gpu.launch(listen, {1, 32}, bell);
  Status status{};
  return time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 i, Clock::time_point /*start*/) { status = gpu.ring_and_wait(bell, i, wait_limit); },
      [&](u32 /*i*/) { return status == Status::ok; });
}

Measurement ping_by_channels(u32 count) {
  Resident gpu;
  const auto in = gpu.channel<Words>(Direction::to_grid);
  const auto out = gpu.channel<Words>(Direction::to_host);
  gpu.launch(add_one, {1, 32}, in, out);
  Words answer{};
  return time_trips(
      count, [](u32 /*i*/) {},
      [&](u32 i, Clock::time_point /*start*/) {
        require(gpu.send(in, headrace::bit_cast<Words>(ping_of(i)), wait_limit) == Status::ok,
                "no room");
        answer = gpu.receive(out, wait_limit).value;
      },
      [&](u32 i) { return headrace::bit_cast<Ping>(answer) == ping_of(i, 1); });
}

// No change is below a tolerance of 0, so every solve takes all its sweeps.
Measurement jacobi_by_iterate(Plate& plate, u32 count) {
  Resident gpu;
  auto* cells = gpu.allocate<float>(plate.start.size());
  if (plate.side == 128)
    return solve_with(gpu, Jacobi<128>{cells, {0}}, cells, Jacobi<128>::blocks, plate, count);
  if (plate.side == 1024)
    return solve_with(gpu, Jacobi<1024>{cells, {0}}, cells, Jacobi<1024>::blocks, plate, count);
  return solve_with(gpu, JacobiInMemory{cells, gpu.allocate<float>(plate.start.size())}, cells,
                    std::min(gpu.processors(), 128U), plate, count);
}

}  // namespace headrace::bench
