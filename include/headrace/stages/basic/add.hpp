// The `add` stage: adds a constant to each sample.
#pragma once

#include <headrace/stage.hpp>

namespace headrace {

struct Add {
  static constexpr const char* help = "Adds a whole number to each sample; integers wrap around";
  static constexpr const char* opencl = R"(
    void run(Call* call) {
      const int amount = call->parameters.amount;
      const bool is_float = (In)0.5f != 0;
      for (uint i = team_rank(); i < call->size; i += team_size()) {
        const In sample = call->in[i];
        call->out[i] = is_float ? sample + (In)amount : (In)((uint)sample + (uint)amount);
      }
    })";

  i32 amount = 1;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(amount, {.name = "amount", .help = "What is added to each sample"});
  }

  template <class T>
  HEADRACE_FN T map(T sample) const {
    if constexpr (is_float<T>) {
      return sample + T(amount);
    } else {
      return T(u32(sample) + u32(amount));
    }
  }
};

}  // namespace headrace
