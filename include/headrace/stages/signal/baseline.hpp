// The `baseline` stage: subtracts the level of no signal.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/signal/pulse_signal.hpp>

namespace headrace {

// Gives the signal that `peaks` would search with the same settings.
struct SubtractBaseline {
  static constexpr const char* help = "Subtracts a constant, or the mean of the first samples";

  Baseline baseline;
  Polarity polarity = Polarity::positive;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(baseline, {"baseline", "The level of no signal, or the mean of the first N samples"});
    declare(polarity, {"polarity", "Which way the pulses point; they come out positive", "",
                       "positive|negative"});
  }

  HEADRACE_FN const char* check(u32 size) const {
    return baseline.first <= size
               ? nullptr
               : "`baseline` reads more samples than a record has; ask for fewer";
  }

  HEADRACE_FN u64 scratch_bytes(u32 size) const { return detail::Mean::scratch_bytes(size); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out,
                       Scratch& scratch) const {
    using namespace detail;
    const double level =
        baseline.first == 0 ? baseline.level
                            : Mean::of(team, in.data(), lesser(baseline.first, in.size()), scratch);
    vectorised([&] {
      const Signal<Sample> signal(in.data(), in.size(), polarity == Polarity::negative, level);
      auto* values = out.data();
      for (const u32 i : team.indices(in.size())) values[i] = Real<Sample>(signal[i]);
    });
  }
};

}  // namespace headrace
