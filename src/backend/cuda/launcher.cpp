// A launched node's thread polls its ring's heads, which lie in the host's memory. The bodies stay
// on the GPU. For each record it replays a graph, or calls the function, and waits for the stream.
// Only then does it publish the result's head and release the record's slot.
#include "backend/cuda/launcher.hpp"

#include <future>
#include <map>
#include <utility>

#include "backend/cpu/executor.hpp"
#include "backend/cuda/gpu_memory.hpp"

namespace headrace::detail {
namespace {

// A graph holds its addresses, so there is one for each pair of slots. A deeper ring is copied.
constexpr u32 most_slots = 8;
// Libraries load, allocate and tune on their first calls.
constexpr u32 warm_up_calls = 3;

// Where the function finds a record, or puts a result: in the ring's slots, or else in one buffer.
class Places {
 public:
  Places(Gpu& gpu, const RingSpec& spec, const RingView& view, u64 bytes) {
    if (!spec.lies_apart() || spec.depth > most_slots) buffer_ = gpu.allocate_device(bytes);
    for (u32 slot = 0; slot < (buffer_ ? 1 : spec.depth); ++slot)
      all.push_back(buffer_ ? buffer_.get() : view.body(slot));
  }

  u8* in_place_of(const u8* values) const {
    return buffer_ ? buffer_.get() : const_cast<u8*>(values);
  }

  std::vector<u8*> all;

 private:
  Memory buffer_;
};

class Launcher final : public Offload {
 public:
  Launcher(Gpu& gpu, std::shared_ptr<NodeStream> stream, const PlanLayout& layout, u32 role)
      : gpu_(gpu),
        node_stream_(std::move(stream)),
        stream_(node_stream_->stream.get()),
        function_(layout.plan.first_node(layout.plan.roles[role]).stage.source.launched),
        records_(gpu, layout.plan.rings[layout.plan.roles[role].in_rings[0].ring].spec,
                 layout.addresses.ends[role][0], function_->record_bytes),
        results_(gpu, layout.plan.rings[layout.plan.roles[role].out_rings[0].ring].spec,
                 layout.addresses.ends[role][1], function_->result_bytes),
        spins_(spins_among(layout.plan)) {}

  void warm_up() {
    const Gpu::BlockingCallScope scope(gpu_);
    const GpuMemory memory(gpu_);
    for (u8* record : records_.all) memory.zero(record, function_->record_bytes);
    std::vector<u8> expected;
    for (u32 call = 0; call < warm_up_calls; ++call) expected = first_result(memory);
    if (!function_->captures) return;
    // A capture misses whatever the function does on the host or on another stream.
    if (!capture_all() || first_result(memory) != expected) graphs_.clear();
    // The first launch of each graph uploads it.
    for (const auto& [places, graph] : graphs_) work(places.first, places.second);
  }

  void run(Call& call, const u8* /*stage_data*/, const Lease& /*lease*/) override {
    const Gpu::Context context(gpu_);
    work(call.in[0].values, function_->place_result(call));
  }

 private:
  void work(const u8* record, u8* result) const {
    const std::scoped_lock lock(node_stream_->mutex);
    u8* own_record = records_.in_place_of(record);
    u8* own_result = results_.in_place_of(result);
    copy(own_record, record, function_->record_bytes);
    try {
      if (graphs_.empty()) {
        (*function_)(stream_, gpu_.ordinal(), own_record, own_result);
      } else {
        check(driver().cuGraphLaunch(graphs_.at({own_record, own_result}).get(), stream_));
      }
    } catch (...) {
      // What it has enqueued may still use the slots.
      driver().cuStreamSynchronize(stream_);
      throw;
    }
    copy(result, own_result, function_->result_bytes);
    CUresult status = CUDA_ERROR_NOT_READY;
    for (Backoff backoff(spins_ / 16);
         (status = driver().cuStreamQuery(stream_)) == CUDA_ERROR_NOT_READY;)
      backoff.pause();
    check(status);
  }

  void check(CUresult status) const {
    if (status != CUDA_SUCCESS) detail::check(status, ("run " + function_->node).c_str());
  }

  void copy(u8* to, const u8* from, u64 bytes) const {
    if (to == from) return;
    check(driver().cuMemcpyAsync(bit_cast<CUdeviceptr>(to), bit_cast<CUdeviceptr>(from), bytes,
                                 stream_));
  }

  // What the node makes of zeros, over a pattern that shows what it leaves unwritten.
  std::vector<u8> first_result(const GpuMemory& memory) const {
    std::vector<u8> result(function_->result_bytes, 0xa5);
    memory.write(results_.all[0], result.data(), result.size());
    work(records_.all[0], results_.all[0]);
    memory.read(result.data(), results_.all[0], result.size());
    return result;
  }

  bool capture_all() {
    for (u8* record : records_.all) {
      for (u8* result : results_.all) {
        const auto& graph = graphs_[{record, result}] = captured(record, result);
        if (!graph) return false;
      }
    }
    return true;
  }

  // Null if the function does what a capture forbids, such as to wait for its stream.
  std::shared_ptr<CUgraphExec_st> captured(const u8* record, u8* result) const {
    const Driver& calls = driver();
    const std::scoped_lock lock(node_stream_->mutex);
    check(calls.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    bool is_whole = true;
    try {
      (*function_)(stream_, gpu_.ordinal(), record, result);
    } catch (const Error&) {
      is_whole = false;
    }
    CUgraph graph = nullptr;
    CUgraphExec executable = nullptr;
    is_whole = calls.cuStreamEndCapture(stream_, &graph) == CUDA_SUCCESS && is_whole &&
               calls.cuGraphInstantiateWithFlags(&executable, graph, 0) == CUDA_SUCCESS;
    if (graph != nullptr) calls.cuGraphDestroy(graph);
    return is_whole ? gpu_.own(executable, calls.cuGraphExecDestroy) : nullptr;
  }

  Gpu& gpu_;
  std::shared_ptr<NodeStream> node_stream_;
  CUstream stream_;
  std::shared_ptr<const LaunchedCall> function_;
  Places records_;
  Places results_;
  u32 spins_;
  std::map<std::pair<u8*, u8*>, std::shared_ptr<CUgraphExec_st>> graphs_;
};

}  // namespace

// A capture that fails leaves an error in its thread's CUDA runtime, so it gets a thread of its
// own.
std::unique_ptr<Offload> make_launcher(Gpu& gpu, std::shared_ptr<NodeStream> stream,
                                       const PlanLayout& layout, u32 role) {
  auto launcher = std::make_unique<Launcher>(gpu, std::move(stream), layout, role);
  std::async(std::launch::async, [&] { launcher->warm_up(); }).get();
  return launcher;
}

}  // namespace headrace::detail
