// The `split` stage: separates interleaved channels.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/strides.hpp>

namespace headrace {

struct Split {
  static constexpr const char* help =
      "Sends each of several interleaved channels to its own output";

  u32 channels = 2;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(channels, {.name = "channels",
                       .help = "How many are interleaved; the outputs are out0, out1, ...",
                       .min = 1,
                       .max = detail::max_output_ports,
                       .fixed = true});
  }

  HEADRACE_FN const char* check(u32 size) const {
    return size % channels == 0 ? nullptr
                                : "needs as many samples of each channel; make a record's length a "
                                  "multiple of `channels`";
  }

  HEADRACE_FN u32 output_count() const { return channels; }
  HEADRACE_FN static u32 output_full_scale(u32 input) { return input; }

  // Where the count varies, a record may end between two channels.
  HEADRACE_FN u32 output_size(u32 size, u32 port) const {
    return (size + channels - 1 - port) / channels;
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Outs<Sample> outs) const {
    for (u32 channel = 0; channel < channels; ++channel) {
      detail::pick_every(team, channels, in.data() + channel, outs[channel]);
    }
  }
};

}  // namespace headrace
