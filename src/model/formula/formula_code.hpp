// A formula as a stage: code for the CPU, and a struct for the GPU.
#pragma once

#include "model/formula/formula.hpp"
#include "model/generated_code.hpp"

namespace headrace::detail::model::formula {

// What the planner asks of the stage. Its members are an `Array` for each live value.
class FormulaCode : public GeneratedCode {
 public:
  explicit FormulaCode(Formula formula);

  StageFacts facts() const override;
  void declare(void* stage, Declare& declare) const override;
  const char* check(const void* stage, const RecordShape* shapes) const override;
  RecordShape output_shape(const void* stage, RecordShape input, u32 port) const override;
  StageMemory memory(const void* stage, u32 size, Part part) const override;
  u64 operation_count(const void* stage, u32 size) const override;

 protected:
  static Array<u8> live_value(const void* stage, u32 index);

  Formula formula_;
};

std::shared_ptr<FormulaCode> code_for_cpu(const Formula& formula);
// Declares `Formula`, after headrace/stages/model/elementwise.hpp.
std::string text_for_gpu(const Formula& formula);

}  // namespace headrace::detail::model::formula
