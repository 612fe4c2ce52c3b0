// A layer on the CPU: a constant matrix times columns that are read where they lie, by tables of
// offsets. So a convolution needs no copy of its windows.
#pragma once

#include "model/cpu_step.hpp"

namespace headrace::detail::model {

template <class Real>
class CpuLayer {
 public:
  // Empty unless the step is a layer, and these results are whole rows that share their columns.
  static std::optional<CpuLayer> prepare(const Program& program, const Step& step, u32 first,
                                         u32 count, CpuWeights<Real>& weights);

  // Writes the totals of those results.
  void run(const Real* weights, const Real* memory, Real* totals) const;

 private:
  // Neighbouring rows, whose weights lie side by side for each summand.
  struct Panel {
    u32 first_row;
    u32 rows;
    u32 vectors;     // that hold a weight for each row
    u64 weights;     // its place among the layer's
    i64 columns_at;  // in the memory
  };

  template <u32 Vectors, u32 Columns>
  void multiply(const Panel& panel, const Real* weights, const Real* memory, Real* totals) const;

  std::vector<Panel> panels_;
  std::vector<i32> columns_;
  std::vector<i32> summands_;
  u64 weights_at_ = 0;
};

}  // namespace headrace::detail::model
