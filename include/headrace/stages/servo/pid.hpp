// The `pid` stage: a proportional, integral and derivative controller for each element.
#pragma once

#include <headrace/stages/servo/limiter.hpp>

namespace headrace {

class Pid {
 public:
  static constexpr const char* help =
      "Turns errors into commands: u = -(kp x + ki sum(x) + kd diff(x)), within limits";
  // Refuses records whose count varies.
  static constexpr u32 min_samples = 1;
  static constexpr u32 own_flags = detail::sample_flags;

  using Limiter = detail::Limiter;

  template <class Declare>
  void parameters(Declare& declare) {
    constexpr double most = detail::largest_factor;
    declare(kp_, {"kp", "The gain of the error: one for all elements, or one for each", "", "",
                  -most, most});
    declare(ki_, {"ki", "The gain of the errors' sum", "", "", -most, most});
    declare(kd_, {"kd", "The gain of the change since the record before", "", "", -most, most});
    limiter_.parameters(declare);
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (!detail::suits(kp_, size))
      return "`kp` is not as long as a record; give one number, or one for each element";
    if (!detail::suits(ki_, size))
      return "`ki` is not as long as a record; give one number, or one for each element";
    if (!detail::suits(kd_, size))
      return "`kd` is not as long as a record; give one number, or one for each element";
    return limiter_.check(size);
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape /*input*/) {
    common_ = gains_at(0);
    limiter_.derive(kp_, ki_, kd_);
  }

  // After the limiter's planes comes one of each of `History`'s members.
  HEADRACE_FN static u32 kept_size(u32 size) { return (Limiter::planes + 4) * size; }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Kept<double> kept,
                       Limiter::State& state) const {
    using Real = detail::Real<Sample>;
    const Limiter::State before = state;
    const Limiter::Terms limits = limiter_.common();
    const Gains gains = common_;
    const u32 flags = detail::flags_of_errors(team, in);
    out.flag(flags);
    const u64 size = in.size();
    Real* to = out.data();
    double* histories = kept.data() + Limiter::planes * size;
    if (limiter_.is_steady(before, flags | in.flags())) [[likely]] {
      return vectorised([=] {
        detail::update_each<2>(
            team, in.size(),
            [=](auto i) {
              const History last = History::at(histories + i, size);
              const History next = gains.after(last, double(in.data()[i]));
              const double u = detail::clamped(gains.wanted(next), limits.least, limits.most);
              return Update{{u, 0, u}, gains.limited(next, last.integral, u)};
            },
            [=](auto i, const Update& update) {
              to[i] = Real(kept.data()[i] = update.memory.u);
              update.history.keep(histories + i, size);
            });
      });
    }
    const Limiter::Turn turn = limiter_.turn_after(before, flags | in.flags());
    if (team.rank() == 0) state = limiter_.state_after(before, turn);
    detail::update_each<2>(
        team, in.size(),
        [=, own = *this](u32 i) { return own.update(i, &kept[i], size, double(in[i]), turn); },
        [=](u32 i, const Update& update) {
          Limiter::keep(&kept[i], size, update.memory);
          update.history.keep(histories + i, size);
          to[i] = Real(update.memory.command);
        });
  }

 private:
  // Of the last record that moved u.
  struct History {
    double integral;  // with its gain applied, so that a new one does not move it
    double error;
    double change;
    double excess;  // that the limiter cut off

    HEADRACE_FN static History at(const double* own, u64 size) {
      return {own[0], own[size], own[2 * size], own[3 * size]};
    }
    HEADRACE_FN void keep(double* own, u64 size) const {
      own[0] = integral;
      own[size] = error;
      own[2 * size] = change;
      own[3 * size] = excess;
    }
  };

  struct Update {
    Limiter::Memory memory;
    History history;
  };

  struct Gains {
    double kp;
    double ki;
    double kd;

    HEADRACE_FN History after(const History& last, double error) const {
      return {last.integral - ki * error, error, error - last.error, 0};
    }
    HEADRACE_FN double wanted(const History& now) const {
      return now.integral - (kp * now.error + kd * now.change);
    }

    // What the limiter has cut off takes the integral back, but no further than `start`, where its
    // step began. So a cut of the other terms does not reach it.
    HEADRACE_FN History limited(const History& next, double start, double u) const {
      const double excess = wanted(next) - u;
      const double integral = detail::clamped(next.integral - excess, lesser(start, next.integral),
                                              greater(start, next.integral));
      return {integral, next.error, next.change, excess};
    }
  };

  HEADRACE_FN Gains gains_at(u32 i) const {
    return {kp_.value_or(i, 0), ki_.value_or(i, 0), kd_.value_or(i, 0)};
  }

  // The integral takes up what new gains, or closing the loop, would add to the command.
  HEADRACE_FN Update update(u32 i, const double* own, u64 size, double error,
                            Limiter::Turn turn) const {
    const Gains gains = gains_at(i);
    const Limiter::Terms terms = limiter_.terms_at(i);
    const Limiter::Memory memory = Limiter::recall(own, size, terms, turn);
    History last = History::at(own + Limiter::planes * size, size);
    if (turn.resets) last = {};
    if (turn.starts) last = {last.integral, error, 0, 0};
    if (turn.closes || turn.retunes)
      last.integral += Limiter::mismatch(memory.u, last.excess, gains.wanted(last));
    const History next = gains.after(last, error);
    const Limiter::Step step = Limiter::step(memory, gains.wanted(next), terms, turn);
    if (!turn.moves) return {step.memory, last};
    // New limits move the integral too, unless there is no gain to work that off again.
    const double start = last.integral + (gains.ki != 0 ? step.push : 0);
    return {step.memory, gains.limited(next, start, step.memory.u)};
  }

  Gains common_{};
  Limiter limiter_;
  Array<double> kp_;
  Array<double> ki_;
  Array<double> kd_;
};

}  // namespace headrace
