// What all controllers share: the way from the value that one wants to the command that it gives.
//
// For each element the limiter keeps u, which is as much of the wanted value as the limits and the
// slew let through, and the command is u + offset. What it cuts off tells the controller how to
// keep its own state from winding up.
#pragma once

#include <headrace/stages/servo/error_flags.hpp>

namespace headrace::detail {

HEADRACE_FN constexpr double clamped(double x, double least, double most) {
  return lesser(greater(x, least), most);
}

// Whether a setting has one number for all elements, or one for each.
HEADRACE_FN bool suits(const Array<double>& list, u32 size) {
  return list.size() <= 1 || list.size() == size;
}

// Differs whenever a number in these lists does.
template <class... Lists>
HEADRACE_FN u64 fingerprint(u64 seed, const Lists&... lists) {
  const auto mix = [&seed](u64 word) {
    seed = (seed ^ word) * 0x9e3779b97f4a7c15;
    seed ^= seed >> 32;
  };
  const auto mix_list = [&](const Array<double>& list) {
    mix(u64{list.size()} + 1);
    for (u32 i = 0; i < list.size(); ++i) mix(bit_cast<u64>(list[i]));
  };
  (mix_list(lists), ...);
  return seed;
}

class Limiter {
 public:
  // The start of a controller's `Kept` is a plane of each of `Memory`'s members.
  static constexpr u32 planes = 3;

  enum class Phase : u8 { unbegun, reset, open, closed };

  struct alignas(16) State {
    u64 settings = 0;  // their fingerprint, at the last record that moved u
    u32 resets = 0;
    Phase phase = Phase::unbegun;
    bool has_had_offset = false;
    bool is_steady = false;  // see `Limiter::is_steady`
  };

  // What one record does, to all elements.
  struct Turn {
    bool begins;
    bool resets;
    bool moves;    // u follows the errors
    bool starts;   // it does so for the first time since a reset, or since the loop was open
    bool closes;   // the latter
    bool retunes;  // it does so under new settings
    bool freezes;  // the record is faulty, so the command is repeated
    bool was_steady;
  };

  struct Memory {
    double u;
    double anchor;  // the last offset under which u was within the limits
    double command;
  };

  struct Step {
    Memory memory;
    double push;  // how far new limits have moved u
  };

  // One element's settings.
  struct Terms {
    double least;
    double most;
    double offset;
    double slew;
  };

  template <class Declare>
  void parameters(Declare& declare) {
    declare(min_, {.name = "min", .help = "The least command", .max = largest});
    declare(max_, {.name = "max", .help = "The greatest command", .min = -largest});
    declare(slew_, {"slew", "The most that a command moves in a record", "", "", 0});
    declare(offset_,
            {"offset", "What is added to u to make the command", "", "", -largest, largest});
    declare(closed_, {"closed", "Whether the loop is closed; while it is open, u is held"});
    declare(reset_, {"reset", "Setting this makes u and the controller's state 0, once"});
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (!suits(min_, size))
      return "`min` is not as long as a command; give one number, or one for each element";
    if (!suits(max_, size))
      return "`max` is not as long as a command; give one number, or one for each element";
    if (!suits(slew_, size))
      return "`slew` is not as long as a command; give one number, or one for each element";
    if (!suits(offset_, size))
      return "`offset` is not as long as a command; give one number, or one for each element";
    for (u32 i = 0; i < greater(min_.size(), max_.size()); ++i) {
      if (terms_at(i).least > terms_at(i).most) return "`min` is above `max`; swap them";
    }
    return nullptr;
  }

  // Takes note of the settings, among them the controller's `gains`.
  template <class... Gains>
  void derive(const Gains&... gains) {
    settings_ =
        fingerprint(u64{reset_.presses} * 2 + u64{closed_}, min_, max_, slew_, offset_, gains...);
    common_ = terms_at(0);
    is_plain_ = ((gains.size() <= 1) && ...) && min_.size() <= 1 && max_.size() <= 1 &&
                slew_.size() <= 1 && common_.slew == infinity;
    has_offset_ = offset_.size() > 1 || common_.offset != 0;
  }

  HEADRACE_FN bool has_limits() const { return min_.size() + max_.size() + slew_.size() != 0; }

  // Whether the record takes the short way, which most do: the one before has moved u under the
  // same settings, all elements share those, and there is no slew or offset. The command is then u,
  // between `common()`'s limits, and the other planes need no update.
  HEADRACE_FN bool is_steady(const State& before, u32 flags) const {
    return all_of(before.settings == settings_, before.is_steady, (flags & faults) == 0);
  }
  HEADRACE_FN Terms common() const { return common_; }

  // For a record with these flags.
  HEADRACE_FN Turn turn_after(const State& before, u32 flags) const {
    const bool begins = before.phase == Phase::unbegun;
    const bool resets = begins || before.resets != reset_.presses;
    const bool moves = closed_ && (flags & faults) == 0;
    const Phase phase = resets ? Phase::reset : before.phase;
    return {begins,
            resets,
            moves,
            moves && phase != Phase::closed,
            moves && phase == Phase::open,
            moves && phase == Phase::closed && before.settings != settings_,
            closed_ && !moves && !resets,
            before.is_steady};
  }

  HEADRACE_FN State state_after(const State& before, Turn turn) const {
    Phase phase = turn.resets ? Phase::reset : before.phase;
    if (turn.moves || !closed_) phase = closed_ ? Phase::closed : Phase::open;
    const bool has_had_offset = before.has_had_offset || has_offset_;
    return {turn.moves ? settings_ : before.settings, reset_.presses, phase, has_had_offset,
            turn.moves && is_plain_ && !has_had_offset};
  }

  HEADRACE_FN Terms terms_at(u32 i) const {
    return {min_.value_or(i, -infinity), max_.value_or(i, infinity), offset_.value_or(i, 0),
            slew_.value_or(i, infinity)};
  }

  // `own` is an element's place in the first plane. Before the first record, the actuator is taken
  // to rest at its offset.
  HEADRACE_FN static Memory recall(const double* own, u64 size, Terms terms, Turn turn) {
    const double u = own[0];
    const double anchor = own[size];
    const double command = own[2 * size];
    const double rest = clamped(terms.offset, terms.least, terms.most);
    return {turn.resets ? 0 : u, turn.resets ? terms.offset : anchor,
            turn.begins       ? rest
            : turn.was_steady ? u
                              : command};
  }

  HEADRACE_FN static void keep(double* own, u64 size, Memory memory) {
    own[0] = memory.u;
    own[size] = memory.anchor;
    own[2 * size] = memory.command;
  }

  // A new offset may carry the command past a limit, or further than the slew allows, and must not
  // push u aside. So u may stay wherever its anchor allows, and only goes no further.
  HEADRACE_FN static Step step(Memory before, double wanted, Terms terms, Turn turn) {
    const double least = terms.least - terms.offset;
    const double most = terms.most - terms.offset;
    const double lowest = lesser(least, greater(before.u, terms.least - before.anchor));
    const double highest = greater(most, lesser(before.u, terms.most - before.anchor));
    const double down = before.command - (turn.freezes ? 0 : terms.slew);
    const double up = before.command + (turn.freezes ? 0 : terms.slew);
    const double slewed = clamped(wanted, lesser(down - terms.offset, before.u),
                                  greater(up - terms.offset, before.u));
    const double u = turn.moves ? clamped(slewed, lowest, highest) : before.u;
    return {{u, all_of(least <= u, u <= most) ? terms.offset : before.anchor,
             clamped(clamped(u + terms.offset, down, up), terms.least, terms.most)},
            clamped(before.u, lowest, highest) - before.u};
  }

  // What a controller adds to its state under new settings, which would have made it want `wanted`
  // at the last record. `excess` was cut off then, and on that side of u any value will do.
  HEADRACE_FN static double mismatch(double u, double excess, double wanted) {
    return (u - wanted) * excess < 0 ? 0 : u - wanted;
  }

 private:
  // A saturated error still points the right way, and a loop must be able to leave it.
  static constexpr u32 faults = RecordFlag::has_nan | RecordFlag::incomplete;

  Terms common_{};
  u64 settings_ = 0;
  Array<double> min_;
  Array<double> max_;
  Array<double> slew_;
  Array<double> offset_;
  Button reset_;
  bool closed_ = true;
  bool is_plain_ = false;
  bool has_offset_ = false;
};

}  // namespace headrace::detail
