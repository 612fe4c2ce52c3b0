// The teams within one GPU block. Their calls are listed in team.hpp.
#pragma once

#include <headrace/detail/team/team.hpp>

namespace headrace::detail {

// Within its block. Only a user's own kernel, which nvcc compiles, has blocks with rows.
__device__ inline u32 thread_number() {
#ifdef __CUDACC_RTC__
  return threadIdx.x;
#else
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
#endif
}

class Warp : public TeamBase<Warp> {
 public:
  __device__ Warp() {}
  __device__ explicit Warp(u32* /*turn*/) {}

  __device__ static u32 rank() { return thread_number() % size(); }
  __device__ static constexpr u32 size() { return 32; }
  __device__ static void sync() { __syncwarp(); }
  __device__ static bool any(bool value) { return __any_sync(everyone, value); }
  __device__ static bool sync_all(bool value) { return sync(), __all_sync(everyone, value); }

  template <class T, class Op>
  HEADRACE_FN static T reduce(T value, Op op) {
#if __CUDA_ARCH__ >= 800
    constexpr bool is_word = is_same<T, u32> || is_same<T, i32>;
    if constexpr (is_word && is_same<Op, Plus>) {
      return __reduce_add_sync(everyone, value);
    } else if constexpr (is_word && is_same<Op, Lesser>) {
      return __reduce_min_sync(everyone, value);
    } else if constexpr (is_word && is_same<Op, Greater>) {
      return __reduce_max_sync(everyone, value);
    } else if constexpr (is_word && is_same<Op, BitOr>) {
      return __reduce_or_sync(everyone, u32(value));
    } else if constexpr (is_same<T, double> && is_same<Op, Lesser>) {
      return least(value);
    } else
#endif
    {
#pragma unroll
      for (u32 apart = size() / 2; apart > 0; apart /= 2) {
        value = op(value, value_of(rank() ^ apart, value));
      }
      return value;
    }
  }

  template <class T>
  HEADRACE_FN static Scanned<T> scan(T own) {
    T value = own;
#pragma unroll
    for (u32 apart = 1; apart < size(); apart *= 2) {
      if constexpr (is_same<T, u32>) {
        asm volatile(
            "{.reg .u32 below; .reg .pred p; shfl.sync.up.b32 below|p, %0, %1, 0, -1;"
            "@p add.u32 %0, %0, below;}"
            : "+r"(value)
            : "r"(apart));
      } else {
        const T below = value_of(rank() - apart, value);
        if (rank() >= apart) value += below;
      }
    }
    if constexpr (is_same<T, u32>) return {value - own, Warp().sum(own)};
    const T before = value_of(rank() - 1, value);
    return {rank() == 0 ? T{} : before, value_of(size() - 1, value)};
  }

  // The sums of eight values over the warp, in a quarter of the shuffles. Each lane gets that of
  // number `rank() / 4`.
  template <class T>
  HEADRACE_FN static T sum_eight(T (&values)[8]) {
#pragma unroll
    for (u32 kept = 4; kept > 0; kept /= 2) {
      const bool is_upper = (rank() & 4 * kept) != 0;
#pragma unroll
      for (u32 i = 0; i < kept; ++i) {
        const T given = is_upper ? values[i] : values[i + kept];
        values[i] = (is_upper ? values[i + kept] : values[i]) + value_of(rank() ^ 4 * kept, given);
      }
    }
    const T pair = values[0] + value_of(rank() ^ 2, values[0]);
    return pair + value_of(rank() ^ 1, pair);
  }

  // The barrier passes on what rank 0 has acquired, which a shuffle alone does not.
  template <class T>
  HEADRACE_FN static T broadcast(T value) {
    sync();
    return value_of(0, value);
  }

  // Of at least one value, in memory that all lanes read.
  template <class T, class Op>
  HEADRACE_FN static T fold(const T* values, u32 count, Op op) {
    T value = values[lesser(rank(), count - 1)];
    for (u32 i = rank() + size(); i < count; i += size()) value = op(value, values[i]);
#pragma unroll
    for (u32 apart = size() / 2; apart > 0; apart /= 2) {
      const T other = value_of(rank() + apart, value);
      if (rank() + apart < count) value = op(value, other);
    }
    return value_of(0, value);
  }

  // `lane` is taken modulo 32.
  template <class T>
  HEADRACE_FN static T value_of(u32 lane, T value) {
    u32 words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (u32& word : words) word = __shfl_sync(everyone, word, lane);
    memcpy(&value, words, sizeof(T));
    return value;
  }

  // The least rank for which `holds` does, or 32.
  __device__ static u32 first_where(bool holds) {
    const u32 bits = __ballot_sync(everyone, holds);
    return __popc((bits - 1) & ~bits);
  }

  __device__ static Warp squad() { return {}; }
  __device__ static constexpr u32 squads() { return 1; }
  __device__ static Indices squad_indices(u32 count) { return {0, count, 1}; }

 private:
  static constexpr u32 everyone = ~0U;

#if __CUDA_ARCH__ >= 800
  // Two reductions of integers that sort as the numbers do take a third as long as five shuffles.
  HEADRACE_FN static double least(double value) {
    const auto sorted = [](i64 bits) { return bits ^ i64(u64(bits >> 63) >> 1); };
    const i64 key = sorted(bit_cast<i64>(value));
    const i32 high = __reduce_min_sync(everyone, i32(key >> 32));
    const u32 low = __reduce_min_sync(everyone, i32(key >> 32) == high ? u32(key) : ~0U);
    return bit_cast<double>(sorted(i64(u64(high) << 32 | low)));
  }
#endif
};

// The same address, which then stays in a register. The assembler would otherwise work it out at
// each use, from a special register that is slow to read. For a whole warp.
__device__ inline u8* pinned_down(u8* shared) {
  const u32 address = Warp::value_of(0, u32(__cvta_generic_to_shared(shared)));
  return static_cast<u8*>(__cvta_shared_to_generic(address));
}

// With `Threads` 0, of whatever number of warps it is launched with.
template <u32 Threads>
class Block : public TeamBase<Block<Threads>> {
 public:
  // `turn` is a variable of the calling thread that starts at 0 and outlives the team. With
  // `Threads` 0 there is none, and each exchange has a second barrier instead.
  __device__ explicit Block(u32* turn = nullptr) {
    __shared__ alignas(16) u8 memory[Board::bytes(Threads != 0 ? Threads / 32 : 32)];
    board_ = Board{Threads != 0 ? pinned_down(memory) : memory, turn};
  }

  __device__ static u32 rank() {
    const u32 thread = thread_number();
    if constexpr (Threads != 0) __builtin_assume(thread < Threads);
    return thread;
  }
  __device__ static constexpr u32 size() {
    return Threads != 0 ? Threads : blockDim.x * blockDim.y * blockDim.z;
  }
  __device__ static void sync() { __syncthreads(); }
  __device__ static bool any(bool value) { return __syncthreads_or(value); }
  __device__ static bool sync_all(bool value) { return __syncthreads_and(value); }

  template <class T, class Op>
  HEADRACE_FN T reduce(T value, Op op) const {
    static_assert((Threads & (Threads - 1)) == 0, "a block has a power of two of warps");
    const T* values = gather(Warp::reduce(value, op));
    if (Threads == 0) return Warp::fold(values, squads(), op);
    value = values[Warp::rank() % squads()];
    // It does no harm that several lanes hold each.
    if (is_same<T, u32> && (is_same<Op, BitOr> || is_same<Op, Lesser> || is_same<Op, Greater>))
      return Warp::reduce(value, op);
#pragma unroll
    for (u32 apart = squads() / 2; apart > 0; apart /= 2) {
      value = op(value, Warp::value_of(Warp::rank() ^ apart, value));
    }
    return value;
  }

  template <class T>
  HEADRACE_FN Scanned<T> scan(T value) const {
    const Scanned<T> in_warp = Warp::scan(value);
    const T* totals = gather(in_warp.total);
    const T total = Warp::rank() < squads() ? totals[Warp::rank()] : T{};
    return {in_warp.before + Warp().sum(Warp::rank() < warp() ? total : T{}), Warp().sum(total)};
  }

  template <class T>
  HEADRACE_FN T broadcast(T value) const {
    return *gather(value);
  }

  __device__ static Warp squad() { return {}; }
  __device__ static constexpr u32 squads() { return size() / Warp::size(); }
  __device__ static Indices squad_indices(u32 count) {
    // The shuffle tells the compiler that a warp's threads take the same branches.
    return {Warp::value_of(0, warp()), count, squads()};
  }

 private:
  __device__ static u32 warp() { return thread_number() / Warp::size(); }

  // The value of each warp's first thread.
  template <class T>
  HEADRACE_FN const T* gather(T value) const {
    if constexpr (Threads == 0) sync();
    T* values = Threads == 0 ? board_.half<T>(0, 0) : board_.next<T>(squads());
    if (Warp::rank() == 0) values[warp()] = value;
    sync();
    return values;
  }

  Board board_;
};

}  // namespace headrace::detail
