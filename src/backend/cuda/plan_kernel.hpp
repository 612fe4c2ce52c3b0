// A plan's kernel on the GPU.
#pragma once

#include "backend/cuda/launch_chain.hpp"

namespace headrace::detail {

class PlanKernel final : public Leases {
 public:
  // Compiles and loads the kernel.
  PlanKernel(Card& card, std::shared_ptr<Rig> rig, u32 grid, const RunOptions& options);

 private:
  void launch(u64 number) override;
  void serve() override;
  void conclude() const override;

  // The teams' blocks and the steward's.
  u32 blocks() const { return rig_->plan.units_on(grid_) + 1; }
  void write_tables(CUmodule module) const;
  u64 sent_by_others() const;
  bool has_more() const;
  void launch_for_each_record();

  std::shared_ptr<Rig> rig_;
  u32 grid_;
  RunOptions options_;
  u32 near_bytes_;
  std::shared_ptr<CUmod_st> module_;
  CUfunction kernel_ = nullptr;
};

}  // namespace headrace::detail
