// The `integrator` stage: a leaky integrator with limits, the controller of a servo loop.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/flags.hpp>

namespace headrace {

struct Integrator {
  static constexpr const char* help =
      "Turns errors into commands: u = (1 - leak) u - gain x, within limits";
  // Refuses records whose count varies.
  static constexpr u32 min_samples = 1;
  static constexpr u32 own_flags = detail::sample_flags;

  struct State {
    u32 resets = 0;
    bool has_begun = false;
    bool has_had_offset = false;
  };

  Array<double> gain;
  Array<double> leak;
  Array<double> min;
  Array<double> max;
  Array<double> offset;
  bool closed = true;
  Button reset;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(gain, {"gain", "One for all elements, or one for each; by default 1", "", "", -largest,
                   largest});
    declare(leak, {"leak", "The part of u that each record takes away", "", "", 0, 1});
    declare(min, {.name = "min", .help = "The least command", .max = largest});
    declare(max, {.name = "max", .help = "The greatest command", .min = -largest});
    declare(offset,
            {"offset", "What is added to u to make the command", "", "", -largest, largest});
    declare(closed, {"closed", "Whether the loop is closed; while it is open, u is held"});
    declare(reset, {"reset", "Setting this makes u 0, once"});
  }

  HEADRACE_FN const char* check(u32 size) const {
    const auto has_wrong_length = [size](const Array<double>& list) {
      return list.size() > 1 && list.size() != size;
    };
    if (has_wrong_length(gain))
      return "`gain` is not as long as a record; give one number, or one for each element";
    if (has_wrong_length(leak))
      return "`leak` is not as long as a record; give one number, or one for each element";
    if (has_wrong_length(min))
      return "`min` is not as long as a record; give one number, or one for each element";
    if (has_wrong_length(max))
      return "`max` is not as long as a record; give one number, or one for each element";
    if (has_wrong_length(offset))
      return "`offset` is not as long as a record; give one number, or one for each element";
    for (u32 i = 0; i < greater(min.size(), max.size()); ++i) {
      if (min.value_or(i, -infinity) > max.value_or(i, infinity))
        return "`min` is above `max`; swap them";
    }
    return nullptr;
  }

  // Each element's u, and then each one's anchor: the last offset under which u was within the
  // limits.
  HEADRACE_FN static u32 kept_size(u32 size) { return 2 * size; }

  // The limits bound u too, so that it never winds up behind them. A new offset may carry the
  // command past one, and must not push u aside, so u may stay wherever its anchor allows.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Kept<double> kept,
                       State& state) const {
    const State before = state;
    const bool resets = before.resets != reset.presses || !before.has_begun;
    const bool has_anchors = before.has_had_offset || offset.size() != 0;
    const Terms terms = terms_at(0);
    u32 flags = 0;
    vectorised([&] { flags = flags_for(team, in); });
    flags = detail::merged_flags(team, flags);
    out.flag(flags);

    // A saturated error still points the right way, and a loop must be able to leave it.
    constexpr u32 faults = RecordFlag::has_nan | RecordFlag::incomplete;
    const bool moves = closed && ((flags | in.flags()) & faults) == 0;
    const u32 longest = greater(greater(gain.size(), leak.size()), greater(min.size(), max.size()));
    if (longest <= 1 && moves && !resets && !has_anchors) {
      vectorised(
          [=] { update<false>(team, in, out, kept, false, true, [terms](u32) { return terms; }); });
    } else {
      if (team.rank() == 0) state = {reset.presses, true, has_anchors};
      update<true>(team, in, out, kept, resets, moves,
                   [own = *this](u32 i) { return own.terms_at(i); });
    }
  }

 private:
  struct Terms {
    double kept;
    double gain;
    double least;
    double most;
    double offset;
  };

  HEADRACE_FN Terms terms_at(u32 i) const {
    return {1 - leak.value_or(i, 0), gain.value_or(i, 1), min.value_or(i, -infinity),
            max.value_or(i, infinity), offset.value_or(i, 0)};
  }

  // The flags that this member's samples earn. An infinity is as useless as NaN.
  template <class Team, class Sample>
  HEADRACE_FN static u32 flags_for(Team team, In<Sample> in) {
    constexpr u32 batch = detail::gpu_code ? 8 : 1;
    const auto [first, limit, step] =
        team.indices(is_float<Sample> || in.full_scale() != 0 ? in.size() : 0);
    u32 found = 0;
    HEADRACE_ROLLED
    for (u32 at = first; at < limit; at += batch * step) {
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const Sample sample = at + k * step < limit ? in[at + k * step] : 0;
        if constexpr (is_float<Sample>) {
          found |= u32{sample * 0 != 0};
        } else {
          found |= u32{detail::doubts_about(sample, in.full_scale()) != 0};
        }
      }
    }
    return found * (is_float<Sample> ? RecordFlag::has_nan : RecordFlag::saturated);
  }

  // Updates each u and writes its command. A batch is read before any of it is written, so that a
  // GPU overlaps its elements.
  template <bool has_anchors, class Team, class Sample, class Real, class TermsAt>
  HEADRACE_FN static void update(Team team, In<Sample> in, Out<Real> out, Kept<double> kept,
                                 bool resets, bool moves, TermsAt terms_at) {
    constexpr u32 batch = detail::gpu_code ? 3 : 1;
    const auto [first, limit, step] = team.indices(in.size());
    Real* to = out.data();
    HEADRACE_ROLLED
    for (u32 at = first; at < limit; at += batch * step) {
      // Doing the first again costs less than a branch.
      const auto index = [at, step = step, limit = limit](u32 k) {
        return at + k * step < limit ? at + k * step : at;
      };
      double states[batch];
      double commands[batch];
      [[maybe_unused]] double anchors[batch];
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const u32 i = index(k);
        const Terms terms = terms_at(i);
        const double held = resets ? 0 : kept[i];
        const double moved = terms.kept * held - terms.gain * double(in[i]);
        const double least = terms.least - terms.offset;
        const double most = terms.most - terms.offset;
        if constexpr (has_anchors) {
          const double anchor = resets ? terms.offset : kept[in.size() + i];
          const double lowest = lesser(least, greater(held, terms.least - anchor));
          const double highest = greater(most, lesser(held, terms.most - anchor));
          states[k] = moves ? lesser(greater(moved, lowest), highest) : held;
          anchors[k] = all_of(least <= states[k], states[k] <= most) ? terms.offset : anchor;
        } else {
          states[k] = lesser(greater(moved, least), most);
        }
        commands[k] = lesser(greater(states[k] + terms.offset, terms.least), terms.most);
      }
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        kept[index(k)] = states[k];
        if constexpr (has_anchors) kept[in.size() + index(k)] = anchors[k];
        to[index(k)] = Real(commands[k]);
      }
    }
  }
};

}  // namespace headrace
