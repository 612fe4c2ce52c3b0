// The calls that every team offers, and `Solo`, the team of one thread.
//
// A team is the set of threads that run a stage on one record. Each offers:
//
//   rank(), size()     this member's number, and how many there are
//   indices(n)         this member's part of 0..n-1, in the pattern that suits the memory
//   share(n)           the same as one unbroken stretch, in order of rank
//   sync()             a barrier, after which all see what all wrote
//   reduce(x, op)      with sum, min, max, any and all
//   scan(x)            the sum over lower ranks, and over all
//   broadcast(x)       rank 0's value
//   increment(counter) adds 1 to a counter that others may be adding to
//   warp()             the members that run in step with this one: a warp, or this thread alone
//   warps()            how many warps there are
//   warp_indices(n)    this warp's part of 0..n-1
//   block()            the members that share shared memory with this one, as a team
//   blocks()           how many blocks there are; block_index() is this one's number
//
// A warp also has shuffle(x, rank) and ballot(b).
//
// Every member must make the same calls to sync, reduce, scan and broadcast, in the same order.
// A warp's members also call warp_indices together.
#pragma once

#include <headrace/detail/platform/arithmetic.hpp>
#include <headrace/detail/platform/atomics.hpp>
#include <headrace/detail/platform/stage_atomics.hpp>

namespace headrace {

// The numbers from `first` up to but without `limit`, for a range-based loop.
struct Indices {
  u32 first;
  u32 limit;
  u32 step;

  struct Iterator {
    u32 at;
    u32 step;
    HEADRACE_FN u32 operator*() const { return at; }
    HEADRACE_FN void operator++() { at += step; }
    HEADRACE_FN bool operator!=(u32 limit) const { return at < limit; }
  };
  HEADRACE_FN Iterator begin() const { return {first, step}; }
  HEADRACE_FN u32 end() const { return limit; }
};

template <class T>
struct Scanned {
  T before;
  T total;
};

struct Plus {
  template <class T>
  HEADRACE_FN T operator()(T a, T b) const {
    return a + b;
  }
};

struct Lesser {
  template <class T>
  HEADRACE_FN T operator()(T a, T b) const {
    return lesser(a, b);
  }
};

struct Greater {
  template <class T>
  HEADRACE_FN T operator()(T a, T b) const {
    return greater(a, b);
  }
};

struct BitOr {
  template <class T>
  HEADRACE_FN T operator()(T a, T b) const {
    return a | b;
  }
};

namespace detail {

// The largest value that a team can reduce, scan or broadcast.
inline constexpr u32 reduction_bytes = 32;

// Memory through which `members` trade values. Reductions alternate between its two halves: a
// member reaches the next but one only through a barrier that all passed after reading this one, so
// a reduction needs a single barrier.
struct ReductionBuffer {
  u8* memory;
  u32* reduction_phase;  // which half was used last; private to each thread

  HEADRACE_FN static constexpr u32 bytes(u32 members) { return 2 * members * reduction_bytes; }

  template <class T>
  HEADRACE_FN T* half(u32 which, u32 members) const {
    static_assert(sizeof(T) <= reduction_bytes, "a team trades values of at most 32 bytes");
    return reinterpret_cast<T*>(memory + which * members * reduction_bytes);
  }

  template <class T>
  HEADRACE_FN T* next(u32 members) const {
    return half<T>(*reduction_phase ^= 1, members);
  }
};

template <class T, class Op>
HEADRACE_FN T fold(const T* values, u32 count, Op op) {
  T result = values[0];
  for (u32 i = 1; i < count; ++i) result = op(result, values[i]);
  return result;
}

// Turns a scan within one group into one over all groups, given each group's total.
template <class T>
HEADRACE_FN Scanned<T> join_scans(T before, const T* totals, u32 group, u32 groups) {
  Scanned<T> result{before, T{}};
  for (u32 i = 0; i < groups; ++i) {
    const T total = totals[i];
    if (i < group) result.before += total;
    result.total += total;
  }
  return result;
}

// The calls that can be built from `rank`, `size` and `reduce`.
template <class Team>
class TeamBase {
 public:
  HEADRACE_FN Indices indices(u32 count) const { return {self().rank(), count, self().size()}; }

  HEADRACE_FN Indices share(u32 count) const {
    const u32 each = divide_up(count, self().size());
    const u32 first = lesser(self().rank() * each, count);
    return {first, lesser(first + each, count), 1};
  }

  template <class T>
  HEADRACE_FN T sum(T value) const {
    return self().reduce(value, Plus{});
  }
  template <class T>
  HEADRACE_FN T min(T value) const {
    return self().reduce(value, Lesser{});
  }
  template <class T>
  HEADRACE_FN T max(T value) const {
    return self().reduce(value, Greater{});
  }
  HEADRACE_FN bool any(bool value) const { return self().reduce(u32{value}, BitOr{}) != 0; }
  HEADRACE_FN bool all(bool value) const { return !self().any(!value); }

  HEADRACE_FN Team block() const { return self(); }
  HEADRACE_FN static constexpr u32 blocks() { return 1; }
  HEADRACE_FN static constexpr u32 block_index() { return 0; }

  // Relaxed is enough: nobody reads the counter before the next barrier.
  HEADRACE_FN void increment(u64& counter) const {
    if (!gpu_code && self().size() == 1) {
      ++counter;
    } else {
      increment_relaxed(counter);
    }
  }

 private:
  HEADRACE_FN const Team& self() const { return static_cast<const Team&>(*this); }
};

}  // namespace detail

// One thread on its own.
class Solo : public detail::TeamBase<Solo> {
 public:
  HEADRACE_FN static constexpr u32 rank() { return 0; }
  HEADRACE_FN static constexpr u32 size() { return 1; }
  HEADRACE_FN static void sync() {}
  HEADRACE_FN static bool any(bool value) { return value; }

  template <class T, class Op>
  HEADRACE_FN static T reduce(T value, Op /*op*/) {
    return value;
  }
  template <class T>
  HEADRACE_FN static Scanned<T> scan(T value) {
    return {T{}, value};
  }
  template <class T>
  HEADRACE_FN static T broadcast(T value) {
    return value;
  }

  template <class T, class Op>
  HEADRACE_FN static T fold(const T* values, u32 count, Op op) {
    return detail::fold(values, count, op);
  }

  template <class T>
  HEADRACE_FN static T shuffle(T value, u32 /*rank*/) {
    return value;
  }
  HEADRACE_FN static u32 ballot(bool holds) { return u32{holds}; }

  HEADRACE_FN static Solo warp() { return {}; }
  HEADRACE_FN static constexpr u32 warps() { return 1; }
  HEADRACE_FN static Indices warp_indices(u32 count) { return {0, count, 1}; }
};

}  // namespace headrace
