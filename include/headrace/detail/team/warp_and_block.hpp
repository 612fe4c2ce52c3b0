// `Warp` and `Block`, the teams within one GPU block. Their calls are listed in team.hpp.
#pragma once

#include <headrace/detail/platform/block_memory.hpp>
#include <headrace/detail/platform/gpu_intrinsics.hpp>
#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

template <class Op>
inline constexpr bool picks_one = is_same<Op, Lesser> || is_same<Op, Greater>;

class Warp : public TeamBase<Warp> {
 public:
  Warp() = default;
  HEADRACE_FN explicit Warp(u32* /*reduction_phase*/) {}

  HEADRACE_FN static u32 rank() { return gpu::thread_number() % size(); }
  HEADRACE_FN static constexpr u32 size() { return 32; }
  HEADRACE_FN static void sync() { gpu::sync_warp(); }
  HEADRACE_FN static bool any(bool value) { return gpu::warp_any(value); }
  HEADRACE_FN static bool sync_all(bool value) { return sync(), gpu::warp_all(value); }

  template <class T, class Op>
  HEADRACE_FN static T reduce(T value, Op op) {
    constexpr bool is_word = gpu::has_warp_reduce && (is_same<T, u32> || is_same<T, i32>);
    if constexpr (is_word && is_same<Op, Plus>) {
      return gpu::warp_add(value);
    } else if constexpr (is_word && is_same<Op, Lesser>) {
      return gpu::warp_min(value);
    } else if constexpr (is_word && is_same<Op, Greater>) {
      return gpu::warp_max(value);
    } else if constexpr (is_word && is_same<Op, BitOr>) {
      return gpu::warp_or(value);
    } else if constexpr (gpu::has_warp_reduce && is_same<T, double> && is_same<Op, Lesser>) {
      const auto sorted = [](i64 bits) { return bits ^ i64(u64(bits >> 63) >> 1); };
      return bit_cast<double>(sorted(extreme<i32>(sorted(bit_cast<i64>(value)), op)));
    } else if constexpr (gpu::has_warp_reduce && (is_same<T, u64> || is_same<T, i64>) &&
                         picks_one<Op>) {
      return extreme<typename Choose<is_same<T, u64>, u32, i32>::Type>(value, op);
    } else {
      HEADRACE_UNROLL
      for (u32 apart = size() / 2; apart > 0; apart /= 2) {
        value = op(value, shuffle(value, rank() ^ apart));
      }
      return value;
    }
  }

  template <class T>
  HEADRACE_FN static Scanned<T> scan(T own) {
    T value = own;
    HEADRACE_UNROLL
    for (u32 apart = 1; apart < size(); apart *= 2) {
      if constexpr (is_same<T, u32>) {
        gpu::add_from_below(value, apart);
      } else {
        const T below = shuffle(value, rank() - apart);
        if (rank() >= apart) value += below;
      }
    }
    if constexpr (is_same<T, u32>) return {value - own, Warp().sum(own)};
    const T before = shuffle(value, rank() - 1);
    return {rank() == 0 ? T{} : before, shuffle(value, size() - 1)};
  }

  // The sums of eight values over the warp, in a quarter of the shuffles. Each lane gets that of
  // number `rank() / 4`.
  template <class T>
  HEADRACE_FN static T sum_eight(T (&values)[8]) {
    HEADRACE_UNROLL
    for (u32 kept = 4; kept > 0; kept /= 2) {
      const bool is_upper = (rank() & 4 * kept) != 0;
      HEADRACE_UNROLL
      for (u32 i = 0; i < kept; ++i) {
        const T given = is_upper ? values[i] : values[i + kept];
        values[i] = (is_upper ? values[i + kept] : values[i]) + shuffle(given, rank() ^ 4 * kept);
      }
    }
    const T pair = values[0] + shuffle(values[0], rank() ^ 2);
    return pair + shuffle(pair, rank() ^ 1);
  }

  // The barrier passes on what rank 0 has acquired, which a shuffle alone does not.
  template <class T>
  HEADRACE_FN static T broadcast(T value) {
    sync();
    return shuffle(value, 0);
  }

  // Reduces `count` values, at least one, that lie in memory which all lanes can read.
  template <class T, class Op>
  HEADRACE_FN static T fold(const T* values, u32 count, Op op) {
    T value = values[lesser(rank(), count - 1)];
    for (u32 i = rank() + size(); i < count; i += size()) value = op(value, values[i]);
    HEADRACE_UNROLL
    for (u32 apart = size() / 2; apart > 0; apart /= 2) {
      const T other = shuffle(value, rank() + apart);
      if (rank() + apart < count) value = op(value, other);
    }
    return shuffle(value, 0);
  }

  // The `value` of another lane, by shuffles. `lane` is taken modulo 32.
  template <class T>
  HEADRACE_FN static T shuffle(T value, u32 lane) {
    u32 words[(sizeof(T) + 3) / 4] = {};
    copy_memory(words, &value, sizeof(T));
    HEADRACE_UNROLL
    for (u32& word : words) word = gpu::shuffle(word, lane);
    copy_memory(&value, words, sizeof(T));
    return value;
  }

  // A bit for each lane in which `holds` is true.
  HEADRACE_FN static u32 ballot(bool holds) { return gpu::ballot(holds); }

  // The least rank at which `holds` is true, or 32.
  HEADRACE_FN static u32 first_where(bool holds) {
    const u32 bits = ballot(holds);
    return count_bits((bits - 1) & ~bits);
  }

  HEADRACE_FN static Warp warp() { return {}; }
  HEADRACE_FN static constexpr u32 warps() { return 1; }
  HEADRACE_FN static Indices warp_indices(u32 count) { return {0, count, 1}; }

 private:
  // Two reductions of halves take a third as long as five shuffles.
  template <class High, class T, class Op>
  HEADRACE_FN static T extreme(T value, Op op) {
    const High high = reduce(High(value >> 32), op);
    const u32 loser = is_same<Op, Lesser> ? ~0U : 0;
    return T(u64(high) << 32 | reduce(High(value >> 32) == high ? u32(value) : loser, op));
  }
};

// A block as a team. With `Threads` 0, its size is whatever number of warps it is launched with.
template <u32 Threads>
class Block : public TeamBase<Block<Threads>> {
 public:
  // `reduction_phase` is a variable of the calling thread that starts at 0 and outlives the team.
  // With `Threads` 0 there is none, and each reduction has a second barrier instead.
  HEADRACE_FN explicit Block(u32* reduction_phase = nullptr) {
    u8* memory =
        block_memory<Block, ReductionBuffer::bytes(Threads != 0 ? Threads / 32 : 32), 16>();
    buffer_ =
        ReductionBuffer{Threads != 0 ? gpu::kept_in_register(memory) : memory, reduction_phase};
  }

  HEADRACE_FN static u32 rank() {
    const u32 thread = gpu::thread_number();
    if constexpr (Threads != 0) HEADRACE_ASSUME(thread < Threads);
    return thread;
  }
  HEADRACE_FN static constexpr u32 size() {
    return Threads != 0 ? Threads : gpu::threads_in_block();
  }
  HEADRACE_FN static void sync() { gpu::sync_block(); }
  HEADRACE_FN static bool any(bool value) { return gpu::sync_block_any(value); }
  HEADRACE_FN static bool sync_all(bool value) { return gpu::sync_block_all(value); }

  template <class T, class Op>
  HEADRACE_FN T reduce(T value, Op op) const {
    const T* values = gather(Warp::reduce(value, op));
    if (Threads == 0 || (Threads & (Threads - 1)) != 0) return Warp::fold(values, warps(), op);
    value = values[Warp::rank() % warps()];
    // These operations are idempotent, so it does no harm that several lanes hold each value.
    if ((is_same<T, u32> && is_same<Op, BitOr>) ||
        ((is_same<T, u32> || is_same<T, i32> || is_same<T, u64> || is_same<T, i64>) &&
         picks_one<Op>))
      return Warp::reduce(value, op);
    HEADRACE_UNROLL
    for (u32 apart = warps() / 2; apart > 0; apart /= 2) {
      value = op(value, Warp::shuffle(value, Warp::rank() ^ apart));
    }
    return value;
  }

  template <class T>
  HEADRACE_FN Scanned<T> scan(T value) const {
    const Scanned<T> in_warp = Warp::scan(value);
    const T* totals = gather(in_warp.total);
    const T total = Warp::rank() < warps() ? totals[Warp::rank()] : T{};
    return {in_warp.before + Warp().sum(Warp::rank() < warp_number() ? total : T{}),
            Warp().sum(total)};
  }

  template <class T>
  HEADRACE_FN T broadcast(T value) const {
    return *gather(value);
  }

  HEADRACE_FN static Warp warp() { return {}; }
  HEADRACE_FN static constexpr u32 warps() { return size() / Warp::size(); }
  HEADRACE_FN static Indices warp_indices(u32 count) {
    // The shuffle tells the compiler that a warp's threads take the same branches.
    return {Warp::shuffle(warp_number(), 0), count, warps()};
  }

 private:
  HEADRACE_FN static u32 warp_number() { return gpu::thread_number() / Warp::size(); }

  // The value of each warp's first thread.
  template <class T>
  HEADRACE_FN const T* gather(T value) const {
    if constexpr (Threads == 0) sync();
    T* values = Threads == 0 ? buffer_.half<T>(0, 0) : buffer_.next<T>(warps());
    if (Warp::rank() == 0) values[warp_number()] = value;
    sync();
    return values;
  }

  ReductionBuffer buffer_;
};

}  // namespace headrace::detail
