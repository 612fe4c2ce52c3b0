// The baseline of the `atoms` workload: one kernel, which reads only the sites' pixels from host
// memory.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

constexpr u32 sites_a_block = 4;
static_assert(AtomRecords::sites % sites_a_block == 0);

// Passed by value, so that a pixel's address waits for no load.
struct Sites {
  u32 corners[AtomRecords::sites];
  float limits[AtomRecords::sites];
};

// A warp for each site, and a thread for each of its pixels.
__global__ void read_sites(const u16* frame, const Sites sites, u32* trips, Stamped* out) {
  constexpr u32 window = AtomRecords::window;
  const u32 site = blockIdx.x * sites_a_block + threadIdx.x / 32;
  const u32 pixel = threadIdx.x % 32;
  const u32 trip = trips[site] + 1;
  const u32 place = sites.corners[site] + pixel / window * AtomRecords::side + pixel % window;
  const u32 flux = warp_sum(pixel < window * window ? u32{frame[place]} : 0);
  if (pixel != 0) return;
  answer(out + site, {float(flux) > sites.limits[site] ? 1.0F : 0.0F, trip});
  trips[site] = trip;
}

}  // namespace

Measurement atoms_by(Launching launching, const AtomRecords& records, u32 count) {
  Sites sites{};
  std::ranges::copy(records.corners, sites.corners);
  std::ranges::copy(records.limits, sites.limits);
  const auto frame = pinned<u16>(AtomRecords::side * AtomRecords::side);
  const auto trips = on_device<u32>(AtomRecords::sites);
  const auto out = pinned<Stamped>(AtomRecords::sites);
  const auto stream = new_stream();
  const auto launch = launcher(launching, stream.get(), [&] {
    read_sites<<<AtomRecords::sites / sites_a_block, 32 * sites_a_block, 0, stream.get()>>>(
        frame.get(), sites, trips.get(), out.get());
  });
  std::vector<float> found(AtomRecords::sites);
  return time_trips(
      count,
      [&](u32 i) {
        check(cudaStreamSynchronize(stream.get()));
        records.write(i, frame.get());
      },
      [&](u32 i, Clock::time_point /*start*/) {
        launch();
        collect(out.get(), i, found);
      },
      [&](u32 i) { return records.is_right(i, found); });
}

}  // namespace headrace::bench
