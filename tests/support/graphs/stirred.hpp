// The expected result of the stage `Stir`, in deep_stages.hpp.
#pragma once

#include "support/graphs/graph_harness.hpp"

namespace headrace::test {

// For the record that comes after `earlier` others.
inline Words stirred(Words x, u32 steps, u64 earlier, const Words& table = {}) {
  for (u32 step = 0; step < steps; ++step) {
    Words y(x.size(), u32(earlier) + 1);
    for (u64 i = 0; i < x.size(); ++i)
      y[i] += 3 * x[(7 * i + 1) % x.size()] + x[x.size() - 1 - i] + (table.empty() ? 0 : table[i]);
    x = y;
  }
  return x;
}

}  // namespace headrace::test
