// The `integrator` stage: a leaky integrator with limits, the usual controller of a servo loop.
#pragma once

#include <headrace/stages/servo/limiter.hpp>

namespace headrace {

struct Integrator {
  static constexpr const char* help =
      "Turns errors into commands: u = (1 - leak) u - gain x, within limits";
  // Refuses records whose count varies.
  static constexpr u32 min_samples = 1;
  static constexpr u32 own_flags = detail::sample_flags;

  using Limiter = detail::Limiter;

  struct Gains {
    double kept;
    double gain;

    HEADRACE_FN double wanted(double u, double error) const { return kept * u - gain * error; }
  };

  Gains common{};
  Limiter limiter;
  Array<double> gain;
  Array<double> leak;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(gain, {"gain", "One for all elements, or one for each; by default 1", "", "", -largest,
                   largest});
    declare(leak, {"leak", "The part of u that each record takes away", "", "", 0, 1});
    limiter.parameters(declare);
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (!detail::suits(gain, size))
      return "`gain` is not as long as a record; give one number, or one for each element";
    if (!detail::suits(leak, size))
      return "`leak` is not as long as a record; give one number, or one for each element";
    return limiter.check(size);
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape /*input*/) {
    common = gains_at(0);
    limiter.derive(gain, leak);
  }

  // The limiter's u is all of its state.
  HEADRACE_FN static u32 kept_size(u32 size) { return Limiter::planes * size; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Kept<double> kept,
                       Limiter::State& state) const {
    using Real = detail::Real<Sample>;
    const Limiter::State before = state;
    const Limiter::Terms limits = limiter.common();
    const Gains gains = common;
    const u32 flags = detail::flags_of_errors(team, in);
    out.flag(flags);
    Real* to = out.data();
    if (limiter.is_steady(before, flags | in.flags())) [[likely]] {
      return vectorised([=] {
        detail::update_each<6>(
            team, in.size(),
            [=](auto i) {
              const double wanted = gains.wanted(kept.data()[i], double(in.data()[i]));
              return detail::clamped(wanted, limits.least, limits.most);
            },
            [=](auto i, double u) { to[i] = Real(kept.data()[i] = u); });
      });
    }
    const Limiter::Turn turn = limiter.turn_after(before, flags | in.flags());
    if (team.rank() == 0) state = limiter.state_after(before, turn);
    detail::update_each<3>(
        team, in.size(),
        [=, own = *this](u32 i) {
          const Limiter::Terms terms = own.limiter.terms_at(i);
          const Limiter::Memory memory = Limiter::recall(&kept[i], in.size(), terms, turn);
          const double wanted = own.gains_at(i).wanted(memory.u, double(in[i]));
          return Limiter::step(memory, wanted, terms, turn).memory;
        },
        [=](u32 i, Limiter::Memory memory) {
          Limiter::keep(&kept[i], in.size(), memory);
          to[i] = Real(memory.command);
        });
  }

  HEADRACE_FN Gains gains_at(u32 i) const { return {1 - leak.value_or(i, 0), gain.value_or(i, 1)}; }
};

}  // namespace headrace
