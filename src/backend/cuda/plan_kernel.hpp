// A plan's kernel on the GPU.
#pragma once

#include <list>

#include "backend/cuda/cluster_launches.hpp"
#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

// Modules that a run's earlier plans have loaded, for later ones with the same kernel. Loading or
// unloading one holds the running grids up.
class IdleModules : public std::enable_shared_from_this<IdleModules> {
 public:
  // The module comes back when its last owner lets go. The caller is in a `BlockingCallScope`.
  std::shared_ptr<CUmod_st> take(Gpu& gpu, const std::string& cubin);

 private:
  using Modules = std::list<std::pair<std::string, std::shared_ptr<CUmod_st>>>;

  std::mutex mutex_;
  Modules modules_;  // with their code, the newest first
};

class PlanKernel final : public LaunchChain {
 public:
  // Compiles and loads the kernel.
  PlanKernel(Gpu& gpu, std::shared_ptr<PlanLayout> layout, u32 grid, const RunOptions& options,
             IdleModules& idle_modules);

  void warm_up() override;
  bool has_turned_over(std::optional<u64>& asked) override;

 private:
  void launch(u64 number) override;
  void serve() override;
  void watch() override;
  void after_last_launch() const override;

  GridSignals* signals() const { return layout_->addresses.signals[grid_] + (clusters_ ? 1 : 0); }
  void cancel_clusters();
  void write_tables(CUmodule module) const;
  u64 sent_by_others() const;
  bool has_more() const;
  void launch_for_each_record();

  std::shared_ptr<PlanLayout> layout_;
  u32 grid_;
  RunOptions options_;
  KernelLaunch launch_;
  std::shared_ptr<CUmod_st> module_;
  std::optional<ClusterLaunches> clusters_;     // while it launches with them
  std::shared_ptr<CUstream_st> urgent_stream_;  // for what must overtake those launches
};

}  // namespace headrace::detail
