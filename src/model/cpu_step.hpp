// Runs one step of a program on the CPU, from tables and with no compiler.
#pragma once

#include <map>
#include <memory>

#include "model/program.hpp"

namespace headrace::detail::model {

// The CPU reads whole vectors, and so up to this many values past the last that it needs.
inline constexpr u32 vector_slack = 16;

// The constants of a program's steps, in the order in which those read them.
template <class Real>
struct CpuWeights {
  std::vector<Real> values;
  // Steps that read the same constants alike, as those of a recurrent layer do, share one copy.
  std::map<std::pair<Operand, Dims>, u64> copies;
};

// The results of a step that one thread works out.
struct CpuPart {
  u32 block;  // the thread's number
  u32 first;
  u32 count;
};

// A part of a step that has no `places`. It depends on the program's
// form alone, so it serves any constants of the same sizes.
template <class Real>
class CpuStep {
 public:
  CpuStep(const Program& program, const Step& step, CpuPart part, CpuWeights<Real>& weights);

  // Of the working memory that `run` needs, which is aligned to 16 bytes.
  u64 work_bytes() const;
  // Each buffer that is not constant lies at its `Buffer::at` in `memory`, which ends in
  // `vector_slack`. It allocates nothing.
  void run(const Real* weights, Real* memory, u8* work) const;

 private:
  struct Tables;
  std::shared_ptr<const Tables> tables_;
};

}  // namespace headrace::detail::model
