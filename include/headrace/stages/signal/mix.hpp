// The `mix` stage: shifts a signal in frequency.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/signal/phasor.hpp>

namespace headrace {

struct Mix : Continuous {
  static constexpr const char* help = "Multiplies sample n by exp(2 pi i frequency n)";

  template <class Sample>
  using Mixed = Complex<detail::Real<Sample>>;

  double frequency = 0;
  double rate = 1;
  double phase = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(frequency, {"frequency", "The shift, in cycles a sample or in the unit of the rate", "",
                        "", -largest, largest});
    declare(rate, {"rate", "The sampling rate", "", "", 0, largest});
    declare(phase,
            {"phase", "What is added to the oscillator's phase", "radians", "", -largest, largest});
    Continuous::parameters(declare);
  }

  HEADRACE_FN const char* check(u32 /*size*/) const {
    if (rate == 0) return "`rate` is 0; give the sampling rate, in the unit of `frequency`";
    // A signal may be sampled below its frequency, but hardly by someone who gives no rate.
    if (greater(frequency, -frequency) / rate <= (rate == 1 ? 1 : 1e6)) return nullptr;
    return "`frequency` is past the sampling rate; give it in cycles a sample, or set `rate` in "
           "the same unit";
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape input) {
    rows_ = detail::SignalRows(input);
    step_ = detail::phase_of(frequency / rate);
    offset_ = detail::phase_of(phase / detail::two_pi);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Mixed<Sample>> out) const {
    shift(team, in, out, 0);
  }

 protected:
  // Each row starts at the phase `start`. Returns the phase after a row.
  template <class Team, class Sample>
  HEADRACE_FN u64 shift(Team team, In<Sample> in, Out<Mixed<Sample>> out, u64 start) const {
    using namespace detail;

    const Shape shape = rows_.of(in.size());
    fill_pitched(team, out.data(), shape.columns, shape,
                 [from = in.data(), columns = shape.columns, first = start + offset_, step = step_](
                     u32 row, auto column) {
                   return Computed<Sample>(from[row * columns + column]) *
                          phasor<Real<Sample>>(first + step * column);
                 });
    return start + step_ * shape.columns;
  }

 private:
  detail::SignalRows rows_;
  u64 step_ = 0;
  u64 offset_ = 0;
};

// It keeps the phase itself, so a new frequency goes on from there.
struct ContinuousMix : Mix {
  HEADRACE_FN static u32 kept_size(u32 /*size*/) { return 1; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Mixed<Sample>> out, Kept<u64> kept,
                       detail::StreamState& stored) const {
    const detail::StreamState stream = stored.resumed(in.flags());
    const u64 next = shift(team, in, out, stream.position() == 0 ? 0 : kept[0]);
    team.sync();
    stored.store(team, stream.after(in.size(), 0, 0));
    if (team.rank() == 0) kept[0] = next;
  }
};

}  // namespace headrace
