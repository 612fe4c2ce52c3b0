// The `decimate` stage: lowers the sample rate, by picking or by averaging.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/bins.hpp>

namespace headrace {

// `method` sets the output's type, so each has a stage of its own.
struct DecimateSettings {
  static constexpr const char* help = "Gives one sample for each group of several";

  enum class Method : u8 { pick, mean };

  u32 factor = 2;
  Method method = Method::pick;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(factor, {.name = "factor",
                     .help = "The length of a group",
                     .unit = "samples",
                     .min = 1,
                     .max = 1U << 28,
                     .fixed = true});
    declare(method, {.name = "method",
                     .help = "Give each group's first sample, or its mean",
                     .choices = "pick|mean",
                     .fixed = true});
  }

  HEADRACE_FN u32 output_size(u32 size) const { return divide_up(size, factor); }
};

struct DecimateByPick : DecimateSettings {
  HEADRACE_FN static u32 output_full_scale(u32 input) { return input; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Sample> out) const {
    detail::pick_every(team, factor, in.data(), out);
  }
};

struct DecimateByMean : DecimateSettings {
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return 2 * detail::Bins::scratch_bytes(size, lesser(factor, size));
  }

  // The whole groups, and then the one that is cut short.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out,
                       Scratch& scratch) const {
    HEADRACE_ROLLED
    for (u32 done = 0; done < out.size();) {
      const u32 length = lesser(factor, in.size() - done * factor);
      const u32 groups = (in.size() - done * factor) / length;
      detail::Bins(groups, length)
          .add_up(team, in.data() + done * factor, scratch,
                  [to = out.data() + done, length = double(length)](u64 group, double sum) {
                    to[group] = detail::Real<Sample>(sum / length);
                  });
      done += groups;
    }
  }
};

}  // namespace headrace
