// The `peaks` stage with `continuous`: the peaks of one endless record.
//
// Each record is searched with the samples that are kept from before it. A maximum is settled, and
// given or removed, once no later sample can change that or its measures. The samples from a margin
// before the first unsettled one are kept. Two things have no bound in an endless record:
//
// - A flat top. Of one that is longer than two margins, only the start is kept. Its peak sees
//   nothing but the top, and is made up when that ends.
// - An ascent of maxima, each within `distance` of a higher one, whose last decides which stay. One
//   that fills the memory is settled as it stands, and its peaks are flagged.
#pragma once

#include <headrace/stages/peaks/peaks.hpp>

namespace headrace {

struct ContinuousPeaks : Peaks {
  static constexpr const char* opencl = nullptr;
  static constexpr u32 min_samples = 0;

  struct State {
    detail::StreamState stream;
    u64 start = 0;  // the first kept sample's place in the stream
    u64 next_sequence = 0;
    u64 top_start = 0;  // of a long flat top that has not ended, or 0
    double level = 0;   // of `first:N`
    bool has_level = false;
    u32 kept = 0;
    u32 settled = 0;  // the maxima before this kept sample are
  };

  template <class Declare>
  void parameters(Declare& declare) {
    all_but_ranges(declare);
  }

  HEADRACE_FN const char* check(u32 /*size*/) const {
    if (wlen == infinity)
      return "`continuous` needs `wlen`; give the samples that a pulse and its bases may span";
    if (greater(greater(gate.before, gate.after), baseline.first) <= longest &&
        margin() <= longest + 2)
      return nullptr;
    return "`continuous` looks at most 2^22 samples away; lower `wlen`, `distance`, `gate` or "
           "`baseline`";
  }

  template <class Derive>
  void derive(Derive& /*derive*/, Shape input) {
    record_size_ = input.size();
  }

  HEADRACE_FN u32 kept_size(u32 /*size*/) const {
    return 3 * margin() + baseline.first + (thins() ? 16384 + 32 * spacing() : 0);
  }

  HEADRACE_FN u32 max_output_size(u32 size) const {
    return lesser((kept_size(size) + size) / greater(spacing(), 2U) + 2, max_peaks);
  }

  // After a loss, the kept samples are searched apart, and their peaks wait in the scratch.
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    const u32 kept = kept_size(size);
    return detail::History<double>::scratch_bytes({1, size}, kept) + Peaks::scratch_bytes(kept) +
           Scratch::bytes<Peak>(kept / greater(spacing(), 2U) + 1) +
           Peaks::scratch_bytes(kept + size);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Peak> out, Kept<Sample> kept, State& stored,
                       Scratch& scratch, Context context, StreamEnd end) const {
    using History = detail::History<Sample>;
    State state = stored;
    const u32 size = state.kept + in.size();
    const Sample* samples =
        History::prepend(team, in, {1, in.size()}, state.kept, false, kept, scratch);

    // Two turns of a loop after a loss, so that the compiler makes one copy of the search.
    Output output{out};
    const Sample* from = samples;
    HEADRACE_ROLLED
    for (output.waits = (in.flags() & RecordFlag::after_loss) != 0;; output.waits = false) {
      const u32 count = output.waits ? state.kept : size - u32(from - samples);
      const u32 flags = state.stream.flags() | (output.waits ? 0 : in.flags());
      out.flag(flags);
      search(team, In<Sample>(from, count, 0, 0, from, flags, in.full_scale()),
             output.waits || bool(end), state, output, scratch);
      if (!output.waits) break;
      from += count;
      state.stream = {};
      if (context.sequence() > state.next_sequence)
        state.start += (context.sequence() - state.next_sequence) * record_size_;
    }
    if (end && out.size() == 0) out.skip();

    History::keep(team, samples, {1, size}, state.kept, kept);
    state.stream = state.stream.after(in.size(), in.flags(), state.kept);
    state.next_sequence = context.sequence() + 1;
    if (team.rank() == 0) stored = state;
  }

 private:
  static constexpr u32 longest = 1U << 22;
  // Positions within so many samples have the bits that they would in one record.
  static constexpr u32 epoch_length = 1U << 28;

  // A result is resized once, so peaks that precede those of the last search wait in the scratch.
  struct Output {
    Out<Peak> out;
    Rows waiting{nullptr, 0};
    bool waits = false;

    template <class Team>
    HEADRACE_FN Rows make_room(Team team, u32 count, Scratch& scratch) {
      if (waits) return waiting = {scratch.take<Peak>(count), count};
      out.resize(waiting.size + count);
      const u32 earlier = lesser(waiting.size, out.size());
      if (earlier != 0) [[unlikely]] {
        team.sync();
        for (const u32 i : team.indices(earlier)) {
          out[i] = waiting.peaks[i];
          if (out.size() < waiting.size + count) out[i].flags |= PeakFlag::truncated;
        }
      }
      return {out.data() + earlier, out.size() - earlier};
    }
  };

  HEADRACE_FN u32 spacing() const { return thins() ? whole_length(distance) : 1; }
  HEADRACE_FN u32 reach_ahead() const { return greater(whole_length(wlen) / 2, gate.after); }
  // No maximum depends on a sample this far away, but through other maxima or its flat top.
  HEADRACE_FN u32 margin() const {
    return greater(greater(reach_ahead(), gate.before), spacing()) + 2;
  }

  // Gives the peaks that these samples settle, and moves `state` on to the samples that must stay.
  template <class Team, class Sample>
  HEADRACE_FN void search(Team team, In<Sample> in, bool ends, State& state, Output& output,
                          Scratch& scratch) const {
    using namespace detail::peaks;
    const u32 size = in.size();
    const auto make_room = [&](u32 count) { return output.make_room(team, count, scratch); };
    const bool needs_level = baseline.first != 0 && !state.has_level;
    if (size == 0 || (needs_level && size < baseline.first && !ends)) {
      state.kept = size;
      make_room(0);
      return;
    }
    if (needs_level) {
      state.level = detail::Mean::of(team, in.data(), lesser(size, baseline.first), scratch);
      state.has_level = size >= baseline.first;
    }
    const detail::Signal<Sample> signal(in.data(), size, polarity == Polarity::negative,
                                        baseline.first != 0 ? state.level : baseline.level);
    const auto [pyramid, maxima, flags] = find_maxima(team, in, signal, scratch);
    output.out.flag(flags);
    if (state.top_start != 0) [[unlikely]]
      follow_long_top(team, in, pyramid, state, output, scratch);

    const u32 horizon = ends ? size : horizon_of(team, pyramid, state);
    const Settled settled = settle(team, signal, maxima, state.settled, horizon, ends, scratch);
    const auto origin = u32(state.start % epoch_length);
    if (settled.maxima.size == 0) {
      make_room(0);
    } else {
      report(team, in, signal, is_float<Sample> || flags != 0, settled.maxima,
             measure_all(team, pyramid, settled.maxima, origin, scratch),
             {state.start - origin, origin, settled.flags}, scratch, make_room);
    }
    const u32 dropped = ends ? size : settled.limit - lesser(settled.limit, margin());
    state.start += dropped;
    state.kept = size - dropped;
    state.settled = settled.limit - dropped;
    if (ends) state.top_start = 0;
  }

  // The boundary at which the run of samples that equal this one ends.
  template <detail::peaks::Toward toward, class Team, class Sample>
  HEADRACE_FN static u32 end_of_flat(Team team, const detail::peaks::Pyramid<Sample>& pyramid,
                                     u32 index) {
    const auto differs = [top = pyramid.keys()[index]](auto extent) {
      return extent.low != top || extent.high != top;
    };
    const u32 to = toward == detail::peaks::Toward::end ? pyramid.keys().size() : 0;
    team.warp().sync();
    return pyramid.template seek<toward>(team.warp(), index, to, differs).boundary;
  }

  // Every maximum before this sample is known. It notes the start of a long flat top.
  template <class Team, class Sample>
  HEADRACE_FN u32 horizon_of(Team team, const detail::peaks::Pyramid<Sample>& pyramid,
                             State& state) const {
    const auto& keys = pyramid.keys();
    const u32 last = keys.size() - 1;
    if (last == 0 || !(keys[last - 1] == keys[last])) return last;
    const u32 first = end_of_flat<detail::peaks::Toward::start>(team, pyramid, last);
    if (first == 0 || !(keys[first - 1] < keys[first])) return last;
    if (last + 1 - first < 2 * margin()) return (first + last) / 2;
    state.top_start = state.start + first;
    return last;
  }

  // Gives the peak of the flat top in which the samples start, if that ends here.
  template <class Team, class Sample>
  HEADRACE_FN void follow_long_top(Team team, In<Sample> in,
                                   const detail::peaks::Pyramid<Sample>& pyramid, State& state,
                                   Output& output, Scratch& scratch) const {
    const auto& keys = pyramid.keys();
    const u32 end = end_of_flat<detail::peaks::Toward::end>(team, pyramid, 0);
    if (end == in.size()) return;
    const u64 length = state.start + end - state.top_start;
    const u64 index = state.top_start + (length - 1) / 2;
    const double top = keys.signal()[0];
    // An infinite top has NaN where another has 0.
    const double none = top * 0;
    state.top_start = 0;
    if (!all_of(keys[end] < keys[0U], plateau_size.admits(double(length)), height.admits(top),
                threshold.admits(none), prominence.admits(none), width.admits(0)))
      return;
    output.waiting = {scratch.take<Peak>(1), 1};
    if (team.rank() != 0) return;
    output.waiting.peaks[0] = {
        .range = 0,
        .flags = detail::earlier_flags(in.flags()) | is_saturated(in, in[0]) * PeakFlag::saturated,
        .index = index,
        .height = top,
        .prominence = none + 0,
        .width = 0,
        .left = double(index),
        .right = double(index),
        .area = gate.set ? top * (1.0 + gate.before + gate.after) : top};
  }

  struct Settled {
    detail::peaks::List maxima;  // that stay
    u32 limit;                   // no unsettled maximum lies before this sample, or ever will
    u32 flags;
  };

  HEADRACE_FN static u32 count_before(detail::peaks::List list, u32 index) {
    return detail::peaks::first_where(0, list.size, [&](u32 m) { return list[m] >= index; });
  }

  // Applies `distance` to the maxima from sample `first` on, as far as that is final.
  template <class Team, class Sample>
  HEADRACE_FN Settled settle(Team team, detail::Signal<Sample> signal, detail::peaks::List maxima,
                             u32 first, u32 horizon, bool ends, Scratch& scratch) const {
    using namespace detail::peaks;
    const u32 size = signal.size();
    const u32 passed = count_before(maxima, first);
    maxima = {maxima.items + passed, maxima.size - passed};
    // A maximum before this has all the samples and the rivals that it depends on.
    const u32 ripe = ends ? size
                          : lesser(horizon + 1 - lesser(horizon + 1, spacing()),
                                   size - lesser(size, reach_ahead() + 1));
    List staying = maxima;
    LastAnchor anchor{ripe};
    if (thins() && maxima.size > 1) {
      staying = Thinning<Team>(team, maxima, spacing(), scratch).apply(signal, scratch, &anchor);
    } else {
      anchor.find(maxima);
    }

    const auto up_to = [&](u32 last_given, u32 from, u32 flags) -> Settled {
      if (last_given != 0) from = greater(from, last_given + spacing());
      const u32 next = count_before(maxima, from);
      const u32 limit = next < maxima.size ? lesser(maxima[next], horizon) : horizon;
      return {{staying.items, count_before(staying, last_given + 1)},
              ends ? size : greater(from, limit),
              flags};
    };
    const Settled exact = up_to(anchor.index, first, 0);
    if (size - exact.limit + margin() <= kept_size(0)) [[likely]]
      return exact;
    anchor.find(staying);
    return up_to(anchor.index, ripe, PeakFlag::distance_cut);
  }

  u32 record_size_ = 0;
};

}  // namespace headrace
