// A plan's kernel on the GPU.
#pragma once

#include "backend/cuda/cluster_launches.hpp"
#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

class PlanKernel final : public LaunchChain {
 public:
  // Compiles and loads the kernel.
  PlanKernel(Gpu& gpu, std::shared_ptr<PlanLayout> layout, u32 grid, const RunOptions& options);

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
