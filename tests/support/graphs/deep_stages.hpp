// Stages that use the rest of the stage contract: last results, exchanges, shared memory, axes, and
// lanes with state. NVRTC compiles this text too.
#pragma once

#include <headrace/stage.hpp>

namespace headrace::test {

// Gives the sum of each `records` records, and at the end that of those which are left.
struct Batch {
  struct State {
    u32 count = 0;
  };
  u32 records = 4;

  void parameters(auto& declare) { declare(records, {"records"}); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, Kept<u32> sums, State& state,
                       StreamEnd end) const {
    const u32 count = state.count + (end ? 0 : 1);
    const bool is_due = count >= (end ? 1 : records);
    team.sync();
    if (team.rank() == 0) state.count = is_due ? 0 : count;
    for (const u32 i : team.indices(in.size())) sums[i] += in[i];
    if (!is_due) return out.skip();
    for (const u32 i : team.indices(out.size())) out[i] = sums[i], sums[i] = 0;
  }
};

// Keeps the total of `signal` times `weight`, which is as long or has one value, plus their number.
struct Weigh {
  static constexpr const char* inputs = "signal|weight";
  struct State {
    u32 records = 0;
  };

  static const char* check(u32 /*signal*/, u32 /*weight*/) { return nullptr; }
  HEADRACE_FN static Range reads(Part part) { return part.items; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> signal, In<u32> weight, Out<u32> out, Kept<u32> totals,
                       State& state, Part part) const {
    const u32 records = state.records + 1;
    team.sync();
    if (team.rank() == 0) state.records = records;
    const bool is_one = weight.size() == 1 && weight.offset() == 0 && part.shape.size() > 1;
    for (const u32 i : team.indices(out.size()))
      out[i] = (totals[i] += signal[i] * weight[is_one ? 0 : i]) + records;
  }
};

// Mixes a record's samples in `steps` steps, each of which needs all of the one before. Each adds
// `table`, and the number of records so far.
struct Stirring {
  struct State {
    u32 records = 0;
  };
  u32 steps = 3;
  Array<u32> table;
  u32 ballast = 0;  // bytes of shared memory

  void parameters(auto& declare) {
    declare(steps, {"steps"});
    declare(table, {.name = "table", .along = Along::blocks});
    declare(ballast, {.name = "ballast", .fixed = true});
  }
  static u64 exchange_bytes(u32 size) { return Exchange::bytes<u32>(size); }
  u64 shared_bytes(u32 /*size*/) const { return ballast; }

  template <class Team>
  HEADRACE_FN void stir(Team team, In<u32> in, Out<u32> out, State& state,
                        Exchange exchange) const {
    const u32 records = state.records + 1;
    team.sync();
    if (team.rank() == 0) state.records = records;
    const u32* x = in.data();
    for (u32 step = 0; step < steps; ++step) {
      const Exchanged<u32> y = exchange.begin<u32>(in.size());
      for (const u32 own : team.indices(y.count)) {
        const u32 i = y.first + own;
        y[i] =
            3 * x[(7 * i + 1) % in.size()] + x[in.size() - 1 - i] + table.value_or(i, 0) + records;
      }
      x = exchange.finish(team, y);
    }
    for (const u32 i : team.indices(in.size())) out[i] = x[i];
  }
};

struct Stir : Stirring {
  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, State& state, Exchange exchange,
                       SharedMemory& /*shared*/) const {
    stir(team, in, out, state, exchange);
  }
};

// The same by broadcasts, as if each record were the first. Parts overlap where they do not come
// out even.
struct StirByBroadcast : Stirring {
  static u64 scratch_bytes(u32 size) { return 3 * Scratch::bytes<u32>(size); }
  static u64 broadcast_bytes(u32 size) { return Exchange::bytes<u32>(size); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, Exchange exchange,
                       Scratch& scratch) const {
    const u32 size = in.size();
    const u32 each = divide_up(size, exchange.blocks());
    u32* places = scratch.take<u32>(3 * u64{size});
    const u32* x = in.data();
    for (u32 step = 0; step < steps; ++step) {
      u32* y = places + u64{step % 3} * size;
      const auto place_of = [=](u32 block, u32 slot) {
        return y + lesser(block * each + slot, size - 1);
      };
      for (const u32 slot : team.indices(each)) {
        const auto i = u32(place_of(exchange.block_index(), slot) - y);
        exchange.broadcast().put(slot, y + i, 3 * x[(7 * i + 1) % size] + x[size - 1 - i] + 1);
      }
      exchange.collect(team, each, place_of);
      x = y;
    }
    for (const u32 i : team.indices(size)) out[i] = x[i];
  }
};

// `Stir` on the sum of two inputs. A sum that starts with 13 fails, in the last block alone.
struct StirSum : Stirring {
  static constexpr const char* inputs = "left|right";
  static constexpr u32 threads = 96;
  static constexpr u32 blocks = 3;

  static u64 scratch_bytes(u32 size) { return Scratch::bytes<u32>(size); }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> left, In<u32> right, Out<u32> out, State& state,
                       Exchange exchange, Scratch& scratch, Context context) const {
    u32* sum = scratch.take<u32>(left.size());
    for (const u32 i : team.indices(left.size())) sum[i] = left[i] + right[i];
    stir(team, In<u32>(sum, left.size(), 0, 0, nullptr), out, state, exchange);
    if (sum[0] == 13 && exchange.block_index() + 1 == exchange.blocks()) context.fail("met 13");
  }
};

// Counts the samples by their last three bits, in each block's shared memory. Then come the
// greatest sample, the number of odd ones, whether every shuffle was right, and the threads in a
// block.
template <u32 Threads>
struct Census {
  static constexpr u32 threads = Threads;
  static constexpr u32 bins = 8;
  u32 ballast = 0;  // further bytes of shared memory, the last of which hold the counts

  void parameters(auto& declare) { declare(ballast, {.name = "ballast", .fixed = true}); }
  HEADRACE_FN static u32 output_size(u32 /*size*/) { return bins + 4; }
  u64 shared_bytes(u32 /*size*/) const {
    return SharedMemory::bytes<u8>(ballast) + SharedMemory::bytes<u32>(bins);
  }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, SharedMemory& shared) const {
    const auto block = team.block();
    const auto warp = team.warp();
    shared.take<u8>(ballast);
    u32* counts = shared.take<u32>(bins);
    for (const u32 i : block.indices(bins)) counts[i] = 0;
    for (const u32 i : team.indices(out.size())) out[i] = 0;
    team.sync();
    for (const u32 row : team.warp_indices(divide_up(in.size(), warp.size()))) {
      const u32 i = row * warp.size() + warp.rank();
      const u32 odd = count_bits(warp.ballot(i < in.size() && in[i] % 2 == 1));
      if (warp.rank() == 0) atomic_add(out[bins + 1], odd);
      if (i >= in.size()) continue;
      atomic_add(counts[in[i] % bins], 1);
      atomic_max(out[bins], in[i]);
    }
    block.sync();
    for (const u32 i : block.indices(bins)) atomic_add(out[i], counts[i]);
    const u32 other = warp.size() - 1 - warp.rank();
    const bool is_right = team.all(warp.shuffle(u64{warp.rank()} << 32, other) >> 32 == other);
    const u32 members = team.sum(1U);
    if (team.rank() == 0) out[bins + 2] = u32{is_right}, out[bins + 3] = members / team.blocks();
  }
};
using Census96 = Census<96>;
using Census1024 = Census<1024>;

// Reverses the order of a record's four axes.
struct Reverse {
  static const char* check(Axes in) { return in.count == 4 ? nullptr : "needs four axes"; }
  HEADRACE_FN static Axes output_axes(Axes in) { return {in[3], in[2], in[1], in[0]}; }

  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out, Axes axes) const {
    for (const u32 i : team.indices(in.size())) {
      const u32 d = i % axes[3];
      const u32 c = i / axes[3] % axes[2];
      const u32 b = i / axes[3] / axes[2] % axes[1];
      const u32 a = i / axes[3] / axes[2] / axes[1];
      out[((d * axes[2] + c) * axes[1] + b) * axes[0] + a] = in[i];
    }
  }
};

// Passes a record on after as many milliseconds as its first sample says.
struct Dawdle {
  template <class Team>
  HEADRACE_FN void run(Team team, In<u32> in, Out<u32> out) const {
    const u64 due_ns = detail::now_ns() + u64{in[0]} * 1'000'000;
    for (detail::Backoff backoff(0); detail::now_ns() < due_ns;) backoff.pause();
    for (const u32 i : team.indices(in.size())) out[i] = in[i];
  }
};

}  // namespace headrace::test
