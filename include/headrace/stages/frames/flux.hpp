// The `flux` stage: the light in each window of a frame.
#pragma once

#include <headrace/stages/frames/windows.hpp>

namespace headrace {

struct Flux : detail::WindowSettings {
  static constexpr const char* help = "Sums the light in each window of a frame";

  HEADRACE_FN u64 scratch_bytes(Part part) const { return windows.scratch_bytes<double>(part); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Part part,
                       Scratch& scratch) const {
    u32 flags = 0;
    const auto sum = [&flags, summer = first_summer_of(in)](const detail::PixelLine& line,
                                                            u32 /*place*/) {
      return summer(line, flags).flux;
    };
    windows.measure<double>(team, part, scratch, sum,
                            [&](u32 place, const detail::Window& /*window*/, double flux) {
                              out[place] = detail::Real<Sample>(flux);
                            });
    out.flag(detail::merged_flags(team, flags));
  }
};

}  // namespace headrace
