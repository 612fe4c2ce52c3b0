// Lays a network's constants out for the GPU: on chip or in main memory, in the order of their
// loads.
#pragma once

#include <functional>
#include <map>

#include "base/dtype_info.hpp"
#include "model/gpu_schedule.hpp"

namespace headrace::detail::model {

// Each array starts at a multiple of this, which is the widest load.
inline constexpr u64 array_step = 16;

inline std::string cpp_type(Dtype type) { return std::string(dtype_info(type).cpp_type); }

// A place in memory, marked as a number in which otherwise equal calls may differ.
inline constexpr char place_mark = '@';
std::string place_text(i64 place);

// A network's constants, as `network::Parameters` holds them.
class GpuWeights {
 public:
  GpuWeights(u32 blocks, u64 chip_bytes) : on_chip_(blocks), chip_bytes_(chip_bytes) {}

  // Adds an array, which has a form for each block or one for all, unless one with this key is
  // there. Returns the text of its address in a block.
  std::string add(const std::pair<Operand, Dims>& key, Dtype type, bool wants_chip,
                  const std::function<std::vector<std::vector<double>>()>& make);

  u64 chip_bytes() const { return on_chip_[0].size(); }  // in each block
  std::vector<u8> on_chip() const;
  const std::vector<u8>& streamed() const { return streamed_; }

 private:
  std::vector<std::vector<u8>> on_chip_;
  std::vector<u8> streamed_;
  std::map<std::pair<Operand, Dims>, std::string> addresses_;
  u64 chip_bytes_;
};

// How many values of a summand's operand all threads of a block hold, after one load each.
u64 load_size(const Schedule& schedule, const StepForm& form, u32 operand, u32 width);

// That operand's constants from `first`, by turn, load, item and lane, so that a warp's load is one
// stretch of memory.
std::vector<double> packed(const Schedule& schedule, const StepForm& form, u32 operand,
                           const double* first);

}  // namespace headrace::detail::model
