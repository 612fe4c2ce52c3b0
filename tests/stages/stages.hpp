// A stage that feeds the built-in ones with records of varying length.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// Makes records whose count varies: the first sample says how many of the others to give.
struct Counted {
  HEADRACE_FN u32 max_output_size(u32 size) const { return size - 1; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<float> out) const {
    out.resize(u32(in[0]));
    for (const u32 i : team.indices(out.size())) out[i] = in[i + 1];
  }
};

}  // namespace headrace::test
