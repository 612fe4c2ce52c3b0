// The baseline of the `ping` workloads: a launch for each stage.
#include "baselines/runtime.cuh"

namespace headrace::bench {
namespace {

__global__ void add_one(const u32* in, u32* out) { answer(out + threadIdx.x, in[threadIdx.x] + 1); }

}  // namespace

// Every word of an answer differs from the last one's, so the host needs no flag and the kernel no
// fence.
Measurement ping_by(Launching launching, u32 stages, u32 count) {
  const auto in = pinned<Ping>(1);
  const auto out = pinned<Ping>(1);
  const auto between = on_device<Ping>(1);
  const auto words = [](const auto& ping) { return reinterpret_cast<u32*>(ping.get()); };
  const auto stream = new_stream();
  const auto launch = launcher(launching, stream.get(), [&] {
    for (u32 stage = 0; stage < stages; ++stage) {
      add_one<<<1, Ping{}.size(), 0, stream.get()>>>(
          stage == 0 ? words(in) : words(between),
          stage + 1 == stages ? words(out) : words(between));
    }
  });
  return time_trips(
      count, [&](u32 /*i*/) { check(cudaStreamSynchronize(stream.get())); },
      [&](u32 i, Clock::time_point /*start*/) {
        in[0] = ping_of(i);
        launch();
        for (u32 k = 0; k < out[0].size(); ++k) await(out[0][k], in[0][k] + stages);
      },
      [&](u32 i) { return out[0] == ping_of(i, stages); });
}

}  // namespace headrace::bench
