// A user's stage that can be split among lanes, for lanes_test.cpp.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// An item is a sample and the next. Gives all their sums, and then all their differences. The
// values below have effects besides.
struct Neighbours {
  static constexpr float flagged = -1;
  static constexpr float skipped = -2;
  static constexpr float fatal = -3;
  static constexpr u32 flag = 1U << 8;

  u32 stride = 2;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(stride, {.name = "stride", .min = 1, .fixed = true});
  }

  HEADRACE_FN u32 items(Shape input) const { return (input.size() - 2) / stride + 1; }
  HEADRACE_FN static u32 planes(u32 /*port*/) { return 2; }
  HEADRACE_FN Shape output_shape(Shape input) const { return {2, items(input)}; }
  HEADRACE_FN Range reads(Part part) const {
    return {part.items.first * stride, part.items.last * stride + 1};
  }

  template <class Team>
  HEADRACE_FN void run(Team team, In<float> in, Out<float> out, Part part, Context context) const {
    const u32 count = part.items.size();
    bool flags = false;
    bool skips = false;
    for (const u32 i : team.indices(count)) {
      const u32 at = (part.items.first + i) * stride - in.offset();
      out[i] = in[at] + in[at + 1];
      out[count + i] = in[at] - in[at + 1];
      flags |= in[at] == flagged;
      skips |= in[at] == skipped;
      if (in[at] == fatal) context.fail("item {} is fatal", part.items.first + i);
    }
    if (team.any(flags)) out.flag(flag);
    if (team.any(skips)) out.skip();
  }
};

}  // namespace headrace::test
