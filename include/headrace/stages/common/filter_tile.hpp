// The inner loop of `fir` and `convolve`: a warp slides weights along a row of samples.
//
// It converts the samples once, into shared memory. A GPU's thread then keeps a window of them in
// registers, and loads one more for each weight. Every output adds its terms in the weights' order,
// so its bits depend neither on the processor nor on where a tile begins.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::detail {

// Neighbouring outputs, whose sums one warp holds. They may be complex.
template <class Value>
class FilterTile {
 public:
  HEADRACE_FN static u64 shared_bytes(u64 outputs) {
    return SharedMemory::bytes<Value>(lesser<u64>(outputs / 64 + 2, most_warps) * gpu_buffer);
  }

  // Fills rows of outputs. One warp calls `add_terms(tile, row, column)` for each tile, whose sums
  // start at 0. On a GPU, several rows have at least 64 outputs each.
  template <class Team, class AddTerms>
  HEADRACE_FN static void fill(Team team, Value* outputs, Shape shape, SharedMemory& shared,
                               AddTerms add_terms) {
    const u32 across = divide_up(shape.columns, size);
    const u32 count = shape.rows * across;
    const auto block = team.block();
    const u32 warps = lesser(lesser(block.warps(), most_warps), count);
    const u32 warp = block.rank() / team.warp().size();
    Value* buffer =
        shared.take<Value>(warps * (size + weights_at_once)) + warp * (size + weights_at_once);
    if (warp >= warps) return;
    const Indices own =
        gpu_code ? Indices{warp * team.blocks() + team.block_index(), count, warps * team.blocks()}
                 : team.indices(count);
    vectorised([=] {
      HEADRACE_ROLLED
      for (const u32 number : own) {
        const u32 column = number % across * size;
        FilterTile tile(buffer, lesser(size, shape.columns - column));
        add_terms(tile, number / across, column);
        tile.store(team.warp(), outputs + number / across * shape.columns + column);
      }
    });
  }

  // Adds `weights[k] * row[first + i - k]` to output i, for each k below `count`. Outside its
  // `length`, the row has zeros, or if it `repeats_ends` its nearest sample.
  template <bool repeats_ends, class WarpTeam, class Weight, class Sample>
  HEADRACE_FN void add(WarpTeam warp, const Weight* weights, u32 count, const Sample* row,
                       u32 length, i32 first) {
    HEADRACE_ROLLED
    for (u32 done = 0; done < count; done += weights_at_once) {
      const u32 some = lesser(weights_at_once, count - done);
      load<repeats_ends>(warp, row, length, first - i32(done + some - 1), computed() + some - 1);
      slide(weights + done, some, buffer_ + warp.rank() * each + some - 1);
    }
  }

 private:
  // An odd count for each thread keeps a warp's loads in different banks.
  static constexpr u32 each = gpu_code ? 7 : 448;
  static constexpr u32 size = gpu_code ? 32 * each : each;
  static constexpr u32 weights_at_once = 112;
  static constexpr u32 most_warps = 16;
  // A CPU's is under twice as long, and it has one.
  static constexpr u32 gpu_buffer = 32 * 7 + weights_at_once;

  // As many sums as keep a CPU's adders busy stay in its registers.
  static constexpr u32 held = 256 / sizeof(Value);

  HEADRACE_FN FilterTile(Value* buffer, u32 outputs) : buffer_(buffer), outputs_(outputs) {}

  // How many are worked out. A CPU stops soon after the last output.
  HEADRACE_FN u32 computed() const { return gpu_code ? size : round_up(outputs_, held); }

  template <class WarpTeam>
  HEADRACE_FN void store(WarpTeam warp, Value* to) const {
    if constexpr (gpu_code) {
      HEADRACE_UNROLL
      for (u32 i = 0; i < each; ++i) {
        if (warp.rank() * each + i < outputs_) to[warp.rank() * each + i] = sums_[i];
      }
    } else {
      copy_memory(to, sums_, outputs_ * sizeof(Value));
    }
  }

  template <bool repeats_ends, class WarpTeam, class Sample>
  HEADRACE_FN void load(WarpTeam warp, const Sample* row, u32 length, i32 first, u32 count) const {
    const auto sample_at = [=](u32 i) {
      const i32 place = first + i32(i);
      const Sample nearest = row[lesser(u32(greater(place, 0)), length - 1)];
      return repeats_ends || u32(place) < length ? nearest : Sample{};
    };
    const auto keep = [to = buffer_](u32 i, Sample sample) { to[i] = Value(sample); };
    warp.sync();
    if constexpr (gpu_code) {
      each_loaded<divide_up(gpu_buffer, 32U)>(warp, count, sample_at, keep);
    } else {
      const u32 begin = lesser(u32(greater(-first, 0)), count);
      const u32 end = lesser(u32(greater(i32(length) - first, i32(begin))), count);
      for (u32 i = 0; i < begin; ++i) keep(i, sample_at(i));
      for (i64 i = begin; i < end; ++i) buffer_[i] = Value(row[first + i]);
      for (u32 i = end; i < count; ++i) keep(i, sample_at(i));
    }
    warp.sync();
  }

  // `samples[i - k]` is what output i takes with weight k.
  template <class Weight>
  HEADRACE_FN void slide(const Weight* weights, u32 count, const Value* samples) {
    if constexpr (gpu_code) {
      // After k weights, output i's sample is `window[(i - k) mod each]`.
      Value window[each];
      HEADRACE_UNROLL
      for (u32 i = 1; i < each; ++i) window[i] = samples[i];
      const auto step = [&](u32 k) {
        const Weight weight = weights[k];
        window[(each - k) % each] = *(samples - k);
        HEADRACE_UNROLL
        for (u32 i = 0; i < each; ++i) sums_[i] += weight * window[(i + each - k) % each];
      };
      HEADRACE_ROLLED
      for (; count >= each; count -= each, weights += each, samples -= each) {
        HEADRACE_UNROLL
        for (u32 k = 0; k < each; ++k) step(k);
      }
      HEADRACE_UNROLL
      for (u32 k = 0; k + 1 < each; ++k) {
        if (k < count) step(k);
      }
    } else {
      for (u32 first = 0; first < computed(); first += held) {
        Value sums[held];
        for (u32 i = 0; i < held; ++i) sums[i] = sums_[first + i];
        for (u32 k = 0; k < count; ++k) {
          const Value* from = samples + first - k;
          for (u32 i = 0; i < held; ++i) sums[i] += weights[k] * from[i];
        }
        for (u32 i = 0; i < held; ++i) sums_[first + i] = sums[i];
      }
    }
  }

  Value* buffer_;
  u32 outputs_;
  Value sums_[each]{};
};

}  // namespace headrace::detail
