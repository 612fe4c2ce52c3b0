// A stage with arrays of the types that no built-in stage has.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// Gives each array's number at the index that the record holds.
struct LookUp {
  Array<f16> halves;
  Array<c64> waves;
  Array<u64> keys;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(halves, {.name = "halves", .min = -100, .max = 100});
    declare(waves, {.name = "waves"});
    declare(keys, {.name = "keys"});
  }

  HEADRACE_FN static u32 output_size(u32 /*size*/) { return 4; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<double> out) const {
    const c64 wave = waves.value_or(in[0], 0);
    const double results[] = {halves.value_or(in[0], 0), wave.re, wave.im,
                              double(keys.value_or(in[0], 0) % 1000)};
    for (const u32 i : team.indices(4)) out[i] = results[i];
  }
};

}  // namespace headrace::test
