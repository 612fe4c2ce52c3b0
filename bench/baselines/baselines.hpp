// The same work in plain CUDA, with nothing of Headrace's engine.
#pragma once

#include <array>
#include <headrace/launch.hpp>
#include <string>

#include "atom_records.hpp"
#include "daq_records.hpp"
#include "dma.hpp"
#include "frame_records.hpp"
#include "loop_records.hpp"
#include "measure.hpp"
#include "network_records.hpp"
#include "plate.hpp"
#include "spectrum_records.hpp"

namespace headrace::bench {

// Whether this build had nvcc. Without it, the functions here are not defined.
inline constexpr bool has_baselines = HEADRACE_BASELINES;

std::string card_name();
std::string driver_version();
void copy_to_card(void* to, const void* from, u64 bytes);

enum class Launching : u8 { directly, by_graph };

using Ping = std::array<u32, 8>;

inline Ping ping_of(u32 trip, u32 plus = 0) {
  Ping words{};
  for (u32 i = 0; i < words.size(); ++i) words[i] = trip * words.size() + i + plus;
  return words;
}

// A resident thread echoes one word. For several stages, one in each of as many blocks passes it
// on.
Measurement ping_floor(u32 stages, u32 count);
// A kernel for each stage.
Measurement ping_by(Launching launching, u32 stages, u32 count);

// A resident block awaits `in_bytes` and echoes the first `out_bytes`, with stamps among both.
Measurement echo_floor(u32 in_bytes, u32 out_bytes, u32 count);
Measurement servo_by(Launching launching, const ServoRecords& records, u32 count);

// Resident blocks sum this many bytes of host memory.
Measurement read_floor(u32 bytes, u32 blocks, u32 count);
Measurement frame_by(Launching launching, const FrameRecords& records, u32 count);
bool has_cublas();
Measurement ao_by(Launching launching, const AoRecords& records, u32 count);
Measurement ao_by(Launching launching, const LargeAoRecords& records, u32 count);
// A kernel reads this many bytes of the GPU's memory.
Measurement memory_floor(u64 bytes, u32 count);
Measurement atoms_by(Launching launching, const AtomRecords& records, u32 count);
// A block for each range reads it from host memory.
Measurement daq_by(Launching launching, const DaqRecords& records, u32 count);

bool has_cufft();
// cuFFT of `ToneRecords::points` complex values, for a launched node.
LaunchFunction launched_cufft();
// A kernel tapers, cuFFT transforms, and a kernel picks the strongest bin.
Measurement spectrum_by(Launching launching, const ToneRecords& records, u32 count);
// A graph for each mean's records, on several streams: a copy, a taper, cuFFT and a sum.
Measurement spectra_by_graph(const SpectraRecords& records, u32 count);

// A kernel for each layer.
Measurement network_by_graph(const NetworkRecords& records, u32 count);

// A kernel for each sweep, and no test. Each solve starts from `plate.start`, and must give
// `plate.solved`; the first to run fills that in.
Measurement jacobi_by(Launching launching, Plate& plate, u32 count);

// A kernel reads host memory.
Measurement link_floor(u64 record_bytes, u32 count);
// A copy and a launch for each record, on many streams; or a graph for each batch of records.
Measurement daq_full_by(Launching launching, const DaqRecords& records, u32 count);

}  // namespace headrace::bench
