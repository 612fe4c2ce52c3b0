// Tries tiles, lanes and runs, and counts the instructions and the accesses to shared memory of
// each.
#include "model/gpu_schedule.hpp"

#include <algorithm>
#include <bit>
#include <headrace/detail/platform/arithmetic.hpp>
#include <limits>
#include <numeric>
#include <set>

namespace headrace::detail::model {
namespace {

constexpr u32 warp_threads = 32;
constexpr u32 load_bytes = 16;
constexpr u32 max_tile = 16;
constexpr u32 max_run = 49;
// Instructions in one turn of a loop. Each is fetched anew for every record.
constexpr u32 max_unrolled = 96;

// The offsets of the numbers below `limit` that are multiples of `step`. Both lie at an axis or
// divide one.
Layout between(const Dims& lengths, const Dims& strides, u64 step, u64 limit) {
  Layout layout;
  u64 above = std::accumulate(lengths.begin(), lengths.end(), u64{1}, std::multiplies<>());
  for (u64 axis = 0; axis < lengths.size(); ++axis) {
    const u64 below = above / lengths[axis];
    const u64 from = std::max(below, step);
    const u64 to = std::min(above, limit);
    if (from < to) layout.append(u32(to / from), strides[axis] * i64(from / below));
    above = below;
  }
  return layout;
}

// How many passes shared memory needs for a load of the first warp, whose threads have these
// offsets.
template <class OffsetOf>
double passes_for(u32 bytes, u32 width, OffsetOf offset_of) {
  std::set<i64> words;
  for (u32 thread = 0; thread < warp_threads; ++thread) {
    for (u32 byte = 0; byte < bytes * width; byte += 4)
      words.insert((offset_of(thread) * bytes + byte) >> 2);
  }
  std::array<u32, warp_threads> banks{};
  for (const i64 word : words) ++banks.at(word & (warp_threads - 1));
  return std::max(std::ranges::max(banks), bytes * width / 8);
}

// How many packets one of the first warp's stores to other blocks makes. Words share one only if
// they are neighbours in the same 32 bytes of the same block.
double packets_for(const StepForm& form, const Schedule& schedule) {
  const Layout items = schedule.item_layout(schedule.result_strides());
  const Layout tile = schedule.tile_layout(schedule.result_strides());
  std::set<i64> words;
  for (u32 thread = 0; thread < std::min(warp_threads, schedule.items * schedule.lanes);
       thread += schedule.alike) {
    const u32 nth = thread % schedule.lanes / schedule.alike * schedule.left;
    if (nth < schedule.tile_size) words.insert(items.at(thread / schedule.lanes) + tile.at(nth));
  }
  const auto starts = [&](i64 word) { return word % 8 == 0 || !words.contains(word - 1); };
  return double(std::ranges::count_if(words, starts) * std::min(schedule.alike, form.receivers));
}

// The constants are rough fits to the times of steps on an H200.
double cycles_of(const StepForm& form, const Schedule& schedule) {
  const double steps = double(schedule.turns) * schedule.unrolled;
  double loads = 0;
  double passes = 0;
  double addressing = 0;
  double padding = 0;
  for (u32 i = 0; i < form.sources.size(); ++i) {
    const StepForm::Source& source = form.sources[i];
    const Layout items = schedule.item_layout(form.kept.strides[i]);
    const Layout runs = schedule.run_layout(form.summed.strides[i]);
    const auto [width, offsets] = schedule.loads_of(form, i);
    if (source.is_packed) {
      const Layout distinct = schedule.distinct_items(form.kept.strides[i]);
      const double count = divide_up<u64>(offsets.size() * schedule.unrolled, width);
      loads += count * schedule.turns;
      passes += count * schedule.turns * passes_for(source.bytes, width, [&](u32 thread) {
                  return (distinct.at(thread / schedule.lanes % schedule.items) * schedule.lanes +
                          thread % schedule.lanes) *
                         width;
                });
      padding += count * schedule.turns * width * schedule.lanes /
                     (double(offsets.size()) * schedule.runs) -
                 1;
    } else {
      const double count = double(offsets.size()) / width;
      loads += count * steps;
      passes += count * steps * passes_for(source.bytes, width, [&](u32 thread) {
                  return items.at(thread / schedule.lanes % schedule.items) +
                         runs.at(thread % schedule.lanes % schedule.runs);
                });
      addressing += 4.0 * double(items.axes.size()) +
                    (runs.axes.size() > 1 ? 4 * steps * double(runs.axes.size()) : 0);
    }
  }
  const double levels = schedule.runs != 0 ? std::countr_zero(schedule.lanes) : 0;
  const double shuffles =
      levels == 0 ? 0 : schedule.padded_tile() - schedule.left + std::countr_zero(schedule.alike);
  const double sends = schedule.left * divide_up(form.receivers, schedule.alike);
  const double sums = steps * schedule.run;
  const double instructions = 12 + addressing + 2 * loads +
                              sums * schedule.tile_size * form.summand_cost + 4 * shuffles +
                              schedule.left * (form.result_cost + 4);
  const double warps =
      divide_up(std::min(schedule.items * schedule.lanes, block_threads), warp_threads);
  // A block has four schedulers, and a sum waits four cycles for the one before.
  const double issuing =
      std::max(instructions * (warps > 4 ? 2.3 : 1.8), 4 * sums / std::min(sums, 2.0));
  const double waiting = 30 + 30 * levels + 30.0 * schedule.turns + 3.0 * form.result_cost;
  const double sending = sends * std::max(55.0, 1.8 * warps * packets_for(form, schedule));
  const double round =
      std::max(issuing, warps * (passes + 2 * shuffles + schedule.left)) + waiting + sending;
  // A single turn's weights are loaded while the block waits for the step before.
  const bool loads_ahead = schedule.rounds == 1 && schedule.turns == 1;
  return schedule.rounds * round * (loads_ahead ? 0.8 : 1) * (1 + padding / 2);
}

std::set<Dims> tiles_of(const Dims& lengths) {
  std::set<Dims> tiles{Dims(lengths.size(), 1)};
  for (const u64 axis : std::set<u64>{0, 1, lengths.size() - 1}) {
    if (axis >= lengths.size()) continue;
    for (Dims tile : std::set<Dims>(tiles)) {
      const i64 size = std::accumulate(tile.begin(), tile.end(), i64{1}, std::multiplies<>());
      for (tile[axis] = 2; size * tile[axis] <= max_tile; ++tile[axis]) {
        if (lengths[axis] % tile[axis] == 0) tiles.insert(tile);
      }
    }
  }
  return tiles;
}

std::set<u32> runs_of(const Dims& lengths) {
  std::set<u32> runs{1};
  if (!lengths.empty() && lengths.back() % 4 == 0) runs.insert(4);
  i64 run = 1;
  for (auto length = lengths.rbegin(); length != lengths.rend() && (run *= *length) <= max_run;
       ++length)
    runs.insert(u32(run));
  return runs;
}

}  // namespace

Schedule::Schedule(const StepForm& form, Dims tile, u32 lanes, u32 run)
    : lengths(form.kept.lengths),
      summed_lengths(form.summed.lengths),
      tile(std::move(tile)),
      lanes(lanes),
      run(run),
      alike(lanes) {
  for (u64 axis = 0; axis < lengths.size(); ++axis) {
    tile_size *= u32(this->tile[axis]);
    items *= u32(lengths[axis] / this->tile[axis]);
  }
  rounds = divide_up(items, block_threads / lanes);
  left = tile_size;
  if (form.summand_cost == 0) return;
  for (; alike > 1 && left > 1; left = divide_up(left, 2U)) alike /= 2;
  runs = u32(
      std::accumulate(summed_lengths.begin(), summed_lengths.end(), i64{1}, std::multiplies<>()) /
      run);
  const u32 each = divide_up(runs, lanes);
  turns = divide_up(each, std::max(1U, max_unrolled / (run * tile_size * form.summand_cost)));
  unrolled = divide_up(each, turns);
}

Dims Schedule::result_strides() const {
  Dims strides(lengths.size());
  std::exclusive_scan(lengths.rbegin(), lengths.rend(), strides.rbegin(), i64{1},
                      std::multiplies<>());
  return strides;
}

Layout Schedule::item_layout(const Dims& strides) const {
  Layout layout;
  for (u64 axis = 0; axis < lengths.size(); ++axis)
    layout.append(u32(lengths[axis] / tile[axis]), strides[axis] * tile[axis]);
  return layout;
}

Layout Schedule::tile_layout(const Dims& strides) const {
  Layout layout;
  for (u64 axis = 0; axis < lengths.size(); ++axis) layout.append(u32(tile[axis]), strides[axis]);
  return layout;
}

Layout Schedule::run_layout(const Dims& strides) const {
  return between(summed_lengths, strides, run, ~u64{0});
}

Layout Schedule::summand_layout(const Dims& strides) const {
  return between(summed_lengths, strides, 1, run);
}

Layout Schedule::distinct_items(const Dims& strides) const {
  i64 count = 1;
  for (u64 axis = 0; axis < lengths.size(); ++axis)
    count *= strides[axis] != 0 ? lengths[axis] / tile[axis] : 1;
  Layout layout;
  for (u64 axis = 0; axis < lengths.size(); ++axis) {
    const i64 length = lengths[axis] / tile[axis];
    layout.append(u32(length), strides[axis] != 0 ? count /= length : 0);
  }
  return layout;
}

Schedule::Loads Schedule::loads_of(const StepForm& form, u32 source) const {
  const StepForm::Source& own = form.sources[source];
  std::set<i64> distinct;
  const std::vector<i32> summands = summand_layout(form.summed.strides[source]).offsets(0, run);
  for (const i32 result : tile_layout(form.kept.strides[source]).offsets(0, tile_size)) {
    for (const i32 summand : summands) distinct.insert(i64{result} + summand);
  }
  Loads loads{load_bytes / own.bytes, {distinct.begin(), distinct.end()}};
  if (own.is_packed) {
    while (loads.offsets.size() * unrolled % loads.width != 0 &&
           loads.offsets.size() * unrolled < 8 * u64{loads.width})
      loads.width /= 2;
    return loads;
  }
  const auto is_whole = [&](const Layout::Axis& axis) { return axis.stride % loads.width == 0; };
  bool has_vectors = own.is_aligned && loads.offsets.size() % loads.width == 0 &&
                     std::ranges::all_of(item_layout(form.kept.strides[source]).axes, is_whole) &&
                     std::ranges::all_of(run_layout(form.summed.strides[source]).axes, is_whole);
  for (u64 i = 0; has_vectors && i < loads.offsets.size(); i += loads.width) {
    has_vectors = loads.offsets[i] % loads.width == 0 &&
                  loads.offsets[i + loads.width - 1] == loads.offsets[i] + loads.width - 1;
  }
  if (!has_vectors) loads.width = 1;
  return loads;
}

Schedule best_schedule(const StepForm& form) {
  Schedule best(form, Dims(form.kept.lengths.size(), 1), 1, 1);
  double least = std::numeric_limits<double>::infinity();
  for (const Dims& tile : tiles_of(form.kept.lengths)) {
    for (const u32 run : runs_of(form.summed.lengths)) {
      for (u32 lanes = 1; lanes <= warp_threads; lanes *= 2) {
        const Schedule schedule(form, tile, lanes, run);
        const bool is_long =
            schedule.tile_size * std::max(run * form.summand_cost, form.result_cost) >
            4 * max_unrolled;
        if (is_long && schedule.tile_size * run > 1) continue;
        const double cycles = cycles_of(form, schedule);
        if (cycles < least) least = cycles, best = schedule;
        if (schedule.rounds > 4) break;
      }
    }
  }
  return best;
}

}  // namespace headrace::detail::model
