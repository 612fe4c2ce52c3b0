// The `trapezoid` stage: shapes a detector's decaying pulses into trapezoids of their own height.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/signal/cascade.hpp>

namespace headrace {

// Its impulse response is finite, but it costs the same for any length: a difference of four
// samples is summed twice, and the second sum cancels the decay. The first sum is exact for
// integers.
struct Trapezoid : Continuous {
  static constexpr const char* help = "Shapes decaying pulses into trapezoids of the same height";

  u32 rise = 100;
  u32 flat = 20;
  double decay = infinity;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(rise, {"rise", "The length of each slope", "samples", "", 1, 1U << 24});
    declare(flat, {"flat", "The length of the flat top", "samples", "", 0, 1U << 24});
    declare(decay,
            {"decay", "The pulses' time constant; by default they are steps", "samples", "", 1});
    Continuous::parameters(declare);
  }

  // The factor is exp(-1 / decay), by its series.
  template <class Derive>
  void derive(Derive& /*derive*/, Shape input) {
    rows_ = detail::SignalRows(input);
    decay_factor_ = 1;
    for (u32 term = 20; term > 0; --term) decay_factor_ = 1 - decay_factor_ / (decay * term);
  }

  HEADRACE_FN u64 operation_count(u32 size) const { return u64{size} * sections * 16; }
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return detail::CascadeMemory::scratch_bytes(size, sections);
  }
  HEADRACE_FN static u64 shared_bytes(u32 /*size*/) { return detail::CascadeMemory::shared_bytes; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Scratch& scratch,
                       SharedMemory& shared) const {
    shape(team, in.data(), rows_.of(in.size()), 0, out, scratch, shared);
  }

 protected:
  static constexpr u32 sections = 2;

  // Gives the outputs for all but the first `lead` samples of each row. False, with the result
  // flagged, if one is not finite.
  template <class Team, class Sample, class Real>
  HEADRACE_FN bool shape(Team team, const Sample* samples, Shape signals, u32 lead, Out<Real> out,
                         Scratch& scratch, SharedMemory& shared) const {
    using namespace detail;
    const auto difference = [=, rise = rise, flat = flat](u32 row, u32 index) {
      const Sample* newest = samples + row * signals.columns + index;
      const auto back = [=](u32 lag) { return index >= lag ? double(*(newest - lag)) : 0; };
      return (back(0) - back(rise)) - (back(rise + flat) - back(2 * rise + flat));
    };
    u32 faults = 0;
    const auto store = [=, to = out.data(), scale = 1.0 / rise, &faults](u32 row, u32 index,
                                                                         double sum) {
      if (index >= lead)
        faults |= store_output(to[row * (signals.columns - lead) + index - lead], sum * scale);
    };
    const auto section_at = [factor = decay_factor_](u32 number) {
      return Section{1, number == 0 ? 0 : -factor, 0, -1, 0};
    };
    Cascade<Team>(team, signals, sections, nullptr, true, scratch, shared)
        .filter(section_at, difference, store);
    return !flag_faults(team, out, faults);
  }

  detail::SignalRows rows_;

 private:
  double decay_factor_ = 1;
};

// The sums start again from the kept samples with each record, so no error builds up in them.
struct ContinuousTrapezoid : Trapezoid {
  HEADRACE_FN const char* check(u32 size) const {
    if (u64{rows_.of(size).rows} * lead() <= 1U << 28) return nullptr;
    return "`rise` and `flat` need more than 2^28 earlier samples for these rows; shorten them";
  }

  HEADRACE_FN u32 kept_size(u32 size) const { return rows_.of(size).rows * lead(); }
  HEADRACE_FN u64 operation_count(u32 size) const {
    return Trapezoid::operation_count(size + kept_size(size));
  }
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return detail::History<double>::scratch_bytes(rows_.of(size), lead()) +
           Trapezoid::scratch_bytes(size + kept_size(size));
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Kept<Sample> kept,
                       detail::StreamState& stream, Scratch& scratch, SharedMemory& shared) const {
    using namespace detail;
    const Shape record = rows_.of(in.size());
    const auto signal = History<Sample>::join(team, in, record, lead(), kept, stream, scratch);
    out.flag(signal.stream.flags());
    if (!shape(team, signal.samples, {record.rows, lead() + record.columns}, lead(), out, scratch,
               shared))
      stream.store(team, StreamState::spoilt());
  }

 private:
  // The earlier samples on which an output depends.
  HEADRACE_FN u32 lead() const { return 2 * rise + flat - 1; }
};

}  // namespace headrace
