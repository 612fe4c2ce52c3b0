// Runs a cascade of second-order sections along long signals, in parallel and in float64.
//
// The signals are cut into short runs, and the team takes as many at a time as it can hold. For
// each section:
//
// 1. Every run is filtered as if the section were at rest before it.
// 2. A scan over the runs' last states gives the state in which each really starts.
// 3. The section's free response to that state is added to the run.
//
// A GPU's thread holds one run in registers. A CPU's holds several side by side, for its vectors.
#pragma once

#include <headrace/stages/signal/section.hpp>

namespace headrace::detail {

// The memory that a `Cascade` takes, for a record of `size` samples that may be complex.
struct CascadeMemory {
  static constexpr u32 most_warps = 32;
  static constexpr u64 shared_bytes = SharedMemory::bytes<ModalState>(2 * most_warps);

  // A block that is full has at least 16 runs.
  HEADRACE_FN static u32 full_blocks(u32 values) { return lesser(values / 16, 1024U); }

  HEADRACE_FN static u64 scratch_bytes(u32 size, u32 sections) {
    return Scratch::bytes<Delays>(sections) + Scratch::bytes<ModalState>(2 * full_blocks(2 * size));
  }
};

template <class Team>
class Cascade {
 public:
  // Each row of `signals` is one. With `kept`, they end with their states there, `sections` for
  // each, and unless `is_at_rest` they also start from those.
  HEADRACE_FN Cascade(Team team, Shape signals, u32 sections, Delays* kept, bool is_at_rest,
                      Scratch& scratch, SharedMemory& shared)
      : team_(team),
        signals_(signals),
        sections_(sections),
        // An odd length keeps a warp's loads in different banks.
        length_(lesser(lesser(divide_up(signals.size(), width()), signals.columns) | 1, longest)),
        runs_in_signal_(divide_up(signals.columns, length_)),
        kept_(kept),
        is_at_rest_(is_at_rest),
        blocks_(lesser(team.blocks(), CascadeMemory::full_blocks(signals.size()))),
        carried_(scratch.take<Delays>(sections)),
        block_totals_(scratch.take<ModalState>(2 * blocks_)),
        warp_totals_(shared.take<ModalState>(2 * CascadeMemory::most_warps)) {}

  // `section_at(number)` gives each `Section`, and `load(signal, index)` a sample. One member calls
  // `store(signal, index, value)` for each result.
  template <class SectionAt, class Load, class Store>
  HEADRACE_FN void filter(SectionAt section_at, Load load, Store store) const {
    HEADRACE_ROLLED
    for (u32 first = 0; first < signals_.rows * runs_in_signal_; first += width()) {
      if (first != 0) team_.sync();
      Run runs[held];
      Values values;
      for (u32 r = 0; r < held; ++r) {
        const Run run = runs[r] = run_at(first, team_.rank() * held + r);
        each_step([&](u32 i) {
          values[i][r] = i < run.count ? double(load(run.signal, run.start + i)) : 0;
        });
      }
      HEADRACE_ROLLED
      for (u32 number = 0; number < sections_; ++number)
        apply(section_at(number), number, runs, values);
      for (u32 r = 0; r < held; ++r) {
        const Run run = runs[r];
        each_step([&](u32 i) {
          if (i < run.count) store(run.signal, run.start + i, values[i][r]);
        });
      }
    }
  }

 private:
  static constexpr u32 warp_size = decltype(static_cast<Team*>(nullptr)->warp())::size();
  // How many runs a member holds, and how long they can be.
  static constexpr u32 held = warp_size > 1 ? 1 : 32;
  static constexpr u32 longest = warp_size > 1 ? 15 : 63;

  using Values = double[longest][held];

  struct Run {
    u32 signal;
    u32 start;
    u32 count;   // 0 past the last signal
    u32 behind;  // how many of the runs that the team holds lead up to it
  };

  // The states of a member's runs.
  struct States {
    double first[held];
    double second[held];

    HEADRACE_FN Delays at(u32 r) const { return {first[r], second[r]}; }
    HEADRACE_FN void set(u32 r, Delays delays) {
      first[r] = delays.first, second[r] = delays.second;
    }
  };

  // A member's place in the scan.
  struct Link {
    Transition transition;  // over all of a member's runs
    ModalState own;         // the state that its runs leave
    u32 behind;             // how many members lead up to its first run
    bool passes_on;         // they lead up to its last run too
    bool is_full;
  };

  // The runs that the team holds at a time.
  HEADRACE_FN u32 width() const { return team_.size() * held; }

  HEADRACE_FN Run run_at(u32 first, u32 slot) const {
    const u32 signal = (first + slot) / runs_in_signal_;
    const u32 place = (first + slot) % runs_in_signal_;
    if (signal >= signals_.rows) return {0, 0, 0, 0};
    const u32 start = place * length_;
    return {signal, start, lesser(length_, signals_.columns - start), lesser(place, slot)};
  }

  HEADRACE_FN bool ends_signal(Run run) const { return run.start + run.count == signals_.columns; }

  template <class Step>
  HEADRACE_FN void each_step(Step step) const {
    HEADRACE_UNROLL
    for (u32 i = 0; i < (warp_size > 1 ? longest : length_); ++i) {
      if (i < length_) step(i);
    }
  }

  // Replaces each value with `change(value, state)`. Each state ends as its run's last sample
  // leaves it, although a signal's last run may be short.
  template <class Change>
  HEADRACE_FN void sweep(const Run (&runs)[held], Values& values, States& states,
                         Change change) const {
    const u32 short_length = signals_.columns - (runs_in_signal_ - 1) * length_;
    States running = states;
    each_step([&](u32 i) {
      for (u32 r = 0; r < held; ++r) {
        Delays delays = running.at(r);
        values[i][r] = change(values[i][r], delays);
        running.set(r, delays);
      }
      if (i + 1 == short_length) states = running;
    });
    for (u32 r = 0; r < held; ++r) {
      if (runs[r].count == length_) states.set(r, running.at(r));
    }
  }

  HEADRACE_FN void apply(Section section, u32 number, const Run (&runs)[held],
                         Values& values) const {
    States forced;
    for (u32 r = 0; r < held; ++r) forced.set(r, known_state(runs[r], number));
    vectorised([&] {
      sweep(runs, values, forced,
            [section](double sample, Delays& delays) { return section.step(sample, delays); });
    });

    const Transition over_run = section.transition().power(length_);
    // The state after a run, given that before it.
    const auto past = [&](u32 r, ModalState before) {
      const ModalState own = section.mode_of(forced.at(r));
      return runs[r].behind == 0 ? own : own + over_run(before);
    };
    ModalState state{};
    if (team_.size() > 1) {
      for (u32 r = 0; r < held; ++r) state = past(r, state);
      state = scan({over_run.power(held), state, divide_up(runs[0].behind, held),
                    runs[held - 1].behind >= held, runs[held - 1].count != 0},
                   number % 2);
    }
    States free;
    for (u32 r = 0; r < held; ++r) {
      free.set(r, runs[r].behind == 0 ? Delays{} : section.delays_of(state));
      state = past(r, state);
    }

    vectorised([&] {
      sweep(runs, values, free,
            [section](double value, Delays& delays) { return value + section.ring(delays); });
    });
    for (u32 r = 0; r < held; ++r) {
      if (runs[r].count == 0) continue;
      if (!ends_signal(runs[r])) {
        if (team_.rank() * held + r + 1 == width()) carried_[number] = total(forced, free, r);
      } else if (kept_ != nullptr) {
        kept_[runs[r].signal * sections_ + number] = total(forced, free, r);
      }
    }
  }

  // The state before a run that none leads up to. The scan's barrier comes between reading this and
  // replacing it.
  HEADRACE_FN Delays known_state(Run run, u32 number) const {
    if (run.behind != 0 || run.count == 0) return {};
    if (run.start != 0) return carried_[number];
    return is_at_rest_ ? Delays{} : kept_[run.signal * sections_ + number];
  }

  // In silence a state would settle among the subnormal numbers, which are slow on a CPU.
  HEADRACE_FN static Delays total(const States& forced, const States& free, u32 r) {
    const auto settled = [](double x) { return greater(x, -x) < 0x1p-1000 ? 0 : x; };
    return {settled(forced.first[r] + free.first[r]), settled(forced.second[r] + free.second[r])};
  }

  // The state before this member's runs. Sections take the two halves of the totals in turn, so
  // each level needs one barrier.
  HEADRACE_FN ModalState scan(const Link& link, u32 half) const {
    const auto warp = team_.warp();
    const auto block = team_.block();
    const u32 reach = lesser(link.behind, warp.rank());
    ModalState before = warp.shuffle(link.own, warp.rank() - 1);
    if (reach == 0) before = {};
    Transition across = link.transition;
    HEADRACE_UNROLL
    for (u32 apart = 1; apart < warp_size; apart *= 2, across = across * across) {
      const ModalState below = warp.shuffle(before, warp.rank() - apart);
      if (reach > apart) before = before + across(below);
    }
    warp.sync();
    if (block.size() > warp_size) {
      before = join_groups(block, warp_size, across,
                           warp_totals_ + half * CascadeMemory::most_warps, link, before);
    }
    if (team_.blocks() == 1) return before;
    return join_groups(team_, block.size(), across.power(block.size() / warp_size),
                       block_totals_ + half * blocks_, link, before);
  }

  // Turns a scan within groups of `members` into one over the `whole` of them.
  template <class Whole>
  HEADRACE_FN static ModalState join_groups(Whole whole, u32 members, Transition over_group,
                                            ModalState* totals, const Link& link,
                                            ModalState before) {
    const u32 group = whole.rank() / members;
    const u32 offset = whole.rank() % members;
    if (offset + 1 == members && link.is_full)
      totals[group] = link.passes_on ? link.own + link.transition(before) : link.own;
    whole.sync();
    // If any member of a warp needs earlier groups, its first does.
    const auto warp = whole.warp();
    const u32 outside = warp.shuffle(link.behind - lesser(link.behind, offset), 0);
    ModalState sum{};
    HEADRACE_ROLLED
    for (const u32 back : warp.indices(lesser(divide_up(outside, members), group)))
      sum = sum + over_group.power(back)(totals[group - 1 - back]);
    sum = warp.sum(sum);
    return link.behind > offset ? before + link.transition.power(offset)(sum) : before;
  }

  Team team_;
  Shape signals_;
  u32 sections_;
  u32 length_;
  u32 runs_in_signal_;
  Delays* kept_;
  bool is_at_rest_;
  u32 blocks_;       // that may have a total
  Delays* carried_;  // by section, from the runs that the team held before
  ModalState* block_totals_;
  ModalState* warp_totals_;
};

}  // namespace headrace::detail
