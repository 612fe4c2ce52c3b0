// The `state_space` stage: any linear controller, given by its four matrices.
#pragma once

#include <headrace/detail/platform/dot_products.hpp>
#include <headrace/stages/servo/limiter.hpp>

namespace headrace {

struct StateSpace {
  static constexpr const char* help =
      "Turns inputs into commands: u = c s + d x, then s = a s + b x, within limits";
  // Refuses records whose count varies.
  static constexpr u32 min_samples = 1;
  static constexpr u32 own_flags = detail::sample_flags;
  // Of states, and of outputs. Working `anti_windup` out takes the cube of their number.
  static constexpr u32 most_to_work_out = 512;

  using Limiter = detail::Limiter;

  Limiter limiter;
  Array<double> a;
  Array<double> b;
  Array<double> c;
  Array<double> d;
  Array<double> anti_windup;
  double fade = 0.01;

  // The host fills these in. The first stands in for `anti_windup`.
  Array<double> default_anti_windup;
  u64 worked_out_for = 0;
  u32 states = 1;

  template <class Declare>
  void parameters(Declare& declare) {
    constexpr double most = detail::largest_factor;
    declare(a, {"a", "A row and a column for each state", "", "", -most, most});
    declare(b, {"b", "A row for each state, and a column for each sample", "", "", -most, most});
    declare(c, {"c", "A row for each output, and a column for each state", "", "", -most, most});
    declare(d, {"d", "A row for each output, and a column for each sample; by default 0", "", "",
                -most, most});
    declare(anti_windup, {"anti_windup",
                          "How the states follow limited outputs: a row for each state, or 0; by "
                          "default it is worked out",
                          "", "", -most, most});
    declare(fade, {"fade", "The part that each record takes away of what has hidden a jolt", "", "",
                   0, 1});
    limiter.parameters(declare);
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (a.size() == 0) return "needs `a`; give a list of rows or a file";
    if (b.size() == 0) return "needs `b`; give a list of rows or a file";
    if (c.size() == 0) return "needs `c`; give a list of rows or a file";
    const u32 n = side_of(a);
    if (!has_shape(a, n, n)) return "`a` is not square; give a row and a column for each state";
    if (!has_shape(b, n, size))
      return "`b` has the wrong shape; give a row for each state, and a column for each sample";
    const u32 outputs = c.size() / n;
    if (!has_shape(c, outputs, n))
      return "`c` has the wrong shape; give a row for each output, and a column for each state";
    if (!is_zero(d) && !has_shape(d, outputs, size))
      return "`d` has the wrong shape; give a row for each output and a column for each sample, or "
             "0";
    if (!is_zero(anti_windup) && !has_shape(anti_windup, n, outputs)) {
      return "`anti_windup` has the wrong shape; give a row for each state and a column for each "
             "output, or 0";
    }
    if (needs_default() && greater(n, outputs) > most_to_work_out) {
      return "`anti_windup` is worked out only up to the limit of 512 states and 512 outputs; give "
             "that matrix, or 0 to let the states ignore the limits";
    }
    return limiter.check(outputs);
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape /*input*/) {
    states = side_of(a);
    limiter.derive(c, d);
  }

  HEADRACE_FN bool needs_default() const { return limiter.has_limits() && anti_windup.size() == 0; }

  HEADRACE_FN u32 output_size(u32 /*size*/) const { return c.size() / states; }
  HEADRACE_FN u64 operation_count(u32 /*size*/) const {
    return 4 * (u64{a.size()} + b.size() + c.size() + d.size());
  }
  HEADRACE_FN u32 kept_size(u32 size) const {
    return (Limiter::planes + 2) * output_size(size) + 2 * states + size;
  }
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return Scratch::bytes<double>(size) + 2 * Scratch::bytes<double>(output_size(size)) +
           2 * Scratch::bytes<double>(states);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<detail::Real<Sample>> out, Kept<double> kept,
                       Limiter::State& state, Scratch& scratch) const {
    const Limiter::State before = state;
    const Planes planes(kept.data(), out.size(), states);
    double* input = scratch.take<double>(in.size());
    for (const u32 i : team.indices(in.size())) input[i] = double(in[i]);
    if (limiter.turn_after(before, 0).resets) {
      for (const u32 i : team.indices(states)) planes.x[i] = 0;
    }
    team.warp().sync();
    const u32 flags = detail::flags_of_errors(team, in);
    out.flag(flags);
    const Limiter::Turn turn =
        advance(team, {input, in.size()}, out, planes, before, flags | in.flags(), scratch);
    if (team.rank() == 0) state = limiter.state_after(before, turn);
  }

 private:
  struct Vector {
    const double* values;
    u32 size;
  };

  // The parts of `Kept`.
  struct Planes {
    HEADRACE_FN Planes(double* kept, u32 outputs, u32 states)
        : limited(kept),
          bias(limited + u64{Limiter::planes} * outputs),
          excess(bias + outputs),
          x(excess + outputs),
          last_x(x + states),
          last_input(last_x + states) {}

    double* limited;
    double* bias;    // what hides a jolt
    double* excess;  // that the limiter has cut off
    double* x;
    double* last_x;  // these two gave the last outputs
    double* last_input;
  };

  HEADRACE_FN static u32 side_of(const Array<double>& square) {
    return u32(detail::square_root(square.size()));
  }
  HEADRACE_FN static bool has_shape(const Array<double>& matrix, u32 rows, u32 columns) {
    return matrix.size() == u64{rows} * columns &&
           (matrix.columns() == 0 || matrix.columns() == columns);
  }
  HEADRACE_FN static bool is_zero(const Array<double>& matrix) {
    return matrix.size() <= 1 && matrix.value_or(0, 0) == 0;
  }

  // A vote that is also a barrier, which a warp's own is not.
  template <class Team>
  HEADRACE_FN static bool any_after_sync(Team team, bool holds) {
    team.warp().sync();
    return team.any(holds);
  }

  // Nothing is kept until all of it is known to be sound.
  template <class Team, class Real>
  HEADRACE_FN Limiter::Turn advance(Team team, Vector input, Out<Real> out, const Planes& planes,
                                    const Limiter::State& before, u32 flags,
                                    Scratch& scratch) const {
    constexpr double most = is_same<Real, float> ? 0x1p127 : detail::largest_factor;
    const u32 outputs = out.size();
    double* y = scratch.take<double>(outputs);
    double* last_y = scratch.take<double>(outputs);
    double* next_x = scratch.take<double>(states);
    double* pull = scratch.take<double>(states);
    Limiter::Turn turn = limiter.turn_after(before, flags);
    if (turn.moves) {
      bool overflows = multiply(team, c, {planes.x, states}, d, input, y, outputs, most);
      overflows |= multiply(team, a, {planes.x, states}, b, input, next_x, states, most);
      if (turn.retunes) [[unlikely]] {
        multiply(team, c, {planes.last_x, states}, d, {planes.last_input, input.size}, last_y,
                 outputs, most);
      }
      if (any_after_sync(team, overflows)) [[unlikely]] {
        out.flag(RecordFlag::has_nan);
        turn = limiter.turn_after(before, RecordFlag::has_nan);
      }
    }
    const bool is_cut = command(team, y, last_y, out, planes, turn);
    if (!turn.moves) return turn;

    const Array<double>& gain = anti_windup.size() != 0 ? anti_windup : default_anti_windup;
    const bool is_pulled = gain.size() == u64{states} * outputs && any_after_sync(team, is_cut);
    if (is_pulled) {
      multiply(team, gain, {planes.excess, outputs}, {}, input, pull, states, most);
      team.sync();
    }
    for (const u32 i : team.indices(states)) {
      planes.last_x[i] = planes.x[i];
      planes.x[i] = is_pulled ? next_x[i] - pull[i] : next_x[i];
    }
    for (const u32 i : team.indices(input.size)) planes.last_input[i] = input.values[i];
    return turn;
  }

  // Limits the outputs `y`, and tells whether it has cut any of this member's. `last_y` is what the
  // last ones would have been under new settings.
  template <class Team, class Real>
  HEADRACE_FN bool command(Team team, const double* y, const double* last_y, Out<Real> out,
                           const Planes& planes, Limiter::Turn turn) const {
    bool is_cut = false;
    HEADRACE_ROLLED
    for (const u32 i : team.indices(out.size())) {
      const Limiter::Terms terms = limiter.terms_at(i);
      const Limiter::Memory last = Limiter::recall(planes.limited + i, out.size(), terms, turn);
      const double last_bias = turn.resets ? 0 : planes.bias[i];
      double bias = turn.moves ? (1 - fade) * last_bias : last_bias;
      if (turn.closes) bias = last.u - y[i];
      if (turn.retunes) bias += Limiter::mismatch(last.u, planes.excess[i], last_y[i] + last_bias);
      const double wanted = turn.moves ? y[i] + bias : 0;
      const Limiter::Memory memory = Limiter::step(last, wanted, terms, turn).memory;
      Limiter::keep(planes.limited + i, out.size(), memory);
      planes.bias[i] = bias;
      if (turn.moves) planes.excess[i] = wanted - memory.u;
      is_cut |= wanted != memory.u;
      out[i] = Real(memory.command);
    }
    return is_cut;
  }

  // Sets `to` to `left` x + `right` u, where a `right` of another size stands for zeros. Tells
  // whether any of this member's results is NaN, or larger than `most`.
  template <class Team>
  HEADRACE_FN static bool multiply(Team team, Array<double> left, Vector x, Array<double> right,
                                   Vector u, double* to, u32 rows, double most) {
    if (right.size() != u64{rows} * u.size) u.size = 0;
    bool overflows = false;
    const auto note = [&](double sum) { overflows |= !all_of(-most <= sum, sum <= most); };
    if constexpr (detail::gpu_code) {
      // Neighbouring threads share a row, and a warp works on whole rows.
      const auto warp = team.warp();
      const u32 shift = lesser(highest_bit((x.size + u.size) / 16 | 1), 5U);
      HEADRACE_ROLLED
      for (const u32 task : team.warp_indices(divide_up(rows, warp.size() >> shift))) {
        const u32 row = task * (warp.size() >> shift) + (warp.rank() >> shift);
        const u32 strand = warp.rank() & ((1U << shift) - 1);
        double sum = 0;
        const auto add = [&](const double* matrix, Vector vector) {
          const double* own = matrix + u64{lesser(row, rows - 1)} * vector.size;
          for (u32 k = strand; k < vector.size; k += 1U << shift)
            sum = detail::add_product(sum, own[k], vector.values[k]);
        };
        add(left.data(), x);
        add(right.data(), u);
        for (u32 bit = 0; bit < shift; ++bit) sum += warp.shuffle(sum, warp.rank() ^ 1U << bit);
        if (strand == 0 && row < rows) to[row] = sum;
        note(sum);
      }
    } else {
      const auto [first, limit, step] = team.share(rows);
      const auto add = [&, first = first, count = limit - first](const double* matrix,
                                                                 Vector vector, bool adds) {
        detail::work_out<double, double>({matrix + u64{first} * vector.size, vector.size, count,
                                          vector.size, vector.values, to + first, adds});
      };
      add(left.data(), x, false);
      if (u.size != 0) add(right.data(), u, true);
      for (u32 row = first; row < limit; row += step) note(to[row]);
    }
    return overflows;
  }
};

}  // namespace headrace
