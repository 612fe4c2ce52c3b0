// A plan's kernel on the GPU.
#pragma once

#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

class PlanKernel final : public LaunchChain {
 public:
  // Compiles and loads the kernel.
  PlanKernel(Gpu& gpu, std::shared_ptr<PlanLayout> layout, u32 grid, const RunOptions& options);

 private:
  void launch(u64 number) override;
  void serve() override;
  void after_last_launch() const override;

  // The teams' blocks and the supervisor block.
  u32 blocks() const { return layout_->plan.units_on(grid_) + 1; }
  void write_tables(CUmodule module) const;
  u64 sent_by_others() const;
  bool has_more() const;
  void launch_for_each_record();

  std::shared_ptr<PlanLayout> layout_;
  u32 grid_;
  RunOptions options_;
  u32 shared_bytes_;
  std::shared_ptr<CUmod_st> module_;
  CUfunction kernel_ = nullptr;
};

}  // namespace headrace::detail
