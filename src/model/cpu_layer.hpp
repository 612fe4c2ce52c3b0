// A layer on the CPU: a constant matrix times columns that are read where they lie, by tables of
// offsets. So a convolution needs no copy of its windows.
#pragma once

#include "model/cpu_segments.hpp"
#include "model/cpu_step.hpp"

namespace headrace::detail::model {

template <class Real>
class CpuLayer {
 public:
  // Empty unless the step is a layer, and these results are whole rows.
  static std::optional<CpuLayer> prepare(const Program& program, const Step& step, CpuPart part,
                                         CpuWeights<Real>& weights);

  // Writes the totals of those results.
  void run(const Real* weights, const Real* memory, Real* totals) const;

 private:
  // Neighbouring rows, whose weights lie side by side for each summand.
  struct Panel {
    u32 first_row;
    u32 rows;
    u32 padded_rows;
    u64 weights;     // its place among the layer's
    i64 columns_at;  // in the memory
  };

  // A vector of totals has several rows of one column, or else one row of a segment of columns.
  template <u32 Bytes, u32 Vectors, u32 Columns>
  void by_rows(const Panel& panel, const Real* weights, const Real* memory, Real* totals) const;
  template <u32 Bytes, u32 Rows, u32 Count>
  void by_segments(const Panel& panel, const Real* weights, const Real* memory, Real* totals) const;

  // Returns the count of weights.
  u64 form_panels(const std::vector<i64>& rows_at, u32 most_rows, u32 multiple);

  std::vector<Panel> panels_;
  std::vector<i32> columns_;
  Segments<Real> segments_;  // none if the vectors have rows
  std::vector<i32> summands_;
  u64 weights_at_ = 0;
};

}  // namespace headrace::detail::model
