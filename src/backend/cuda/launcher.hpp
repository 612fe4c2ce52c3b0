// Serves a launched node on a GPU, from the node's thread on the host.
#pragma once

#include "backend/cuda/gpu.hpp"
#include "backend/executor.hpp"

namespace headrace::detail {

// A node keeps these through a rewiring, so that the new plan's warm-up never overlaps a record of
// the old one's. The stream is urgent, so that it shares no hardware queue with a waiting launch.
struct NodeStream {
  explicit NodeStream(Gpu& gpu) : stream(gpu.new_stream(true)) {}

  std::shared_ptr<CUstream_st> stream;
  std::mutex mutex;  // held from a call until its work is done
};

// Calls the node's function until it has loaded and allocated all that it needs, and captures its
// work if it can. Throws `Error`.
std::unique_ptr<Offload> make_launcher(Gpu& gpu, std::shared_ptr<NodeStream> stream,
                                       const PlanLayout& layout, u32 role);

}  // namespace headrace::detail
