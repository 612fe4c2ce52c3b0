// A body of stamped words, for a short record that several lanes write. Each word has four bytes of
// data, so that any lane's part is whole words. The rules are those of stamped.hpp: the writers
// need no fence, and the poll that finds the last part has also fetched it.
#pragma once

#include <headrace/detail/ring/stamped_words.hpp>

namespace headrace::detail {

inline constexpr u32 body_payload = 4;

// Words are read in pairs, so a body has an even number.
HEADRACE_FN constexpr u32 body_words(u32 bytes) { return round_up(bytes / body_payload, 2U); }

// The last members send it, while the first send the head. A marker has zeros for values.
template <class Team>
HEADRACE_FN void send_part(Team team, u64* words, const u8* values, bool marks, u32 count,
                           u64 stamp) {
  HEADRACE_ROLLED
  for (u32 i = team.size() - 1 - team.rank(); i < count; i += team.size()) {
    u32 value = 0;
#ifdef __CUDA_ARCH__
    if (!marks) value = reinterpret_cast<const u32*>(values)[i];
#else
    if (!marks) __builtin_memcpy(&value, values + u64{i} * body_payload, sizeof value);
#endif
    store_after_fence(words + i, value | stamp);
  }
}

// One thread's share of reading a body. It asks again only for the words that have not come.
class Gleaner {
 public:
  HEADRACE_FN Gleaner(const u64* words, u32 count, u64 stamp, u8* values)
      : words_(words), values_(values), stamp_(stamp), count_(count) {}

  // True once this thread has put all its words' data among the values.
  template <class Unit>
  HEADRACE_FN bool glean([[maybe_unused]] Unit unit) {
#ifdef __CUDA_ARCH__
    constexpr u32 step = Unit::size();
#pragma unroll 1
    for (; done_ < count_ / 2; done_ += batch * step, is_begun_ = false) {
      const u32 first = done_ + unit.rank();
      const auto exists = [=, pairs = count_ / 2](u32 k) { return first + k * step < pairs; };
      if (!is_begun_) {
#pragma unroll
        for (u32 k = 0; k < batch; ++k) pairs_[k].low = pairs_[k].high = exists(k) ? 0 : stamp_;
        is_begun_ = true;
      }
#pragma unroll
      for (u32 k = 0; k < batch; ++k)
        load_if_lacking(pairs_[k], words_ + 2 * u64{first} + 2 * k * step);
      u32 lacking = 0;
#pragma unroll
      for (const Pair& pair : pairs_) lacking |= lacks(pair);
      if (lacking != 0) return false;
#pragma unroll
      for (u32 k = 0; k < batch; ++k) {
        if (exists(k))
          (reinterpret_cast<uint2*>(values_) + first)[k * step] = {u32(pairs_[k].low),
                                                                   u32(pairs_[k].high)};
      }
    }
#else
    for (; done_ < count_; ++done_) {
      const u64 word = load_before_fence(words_ + done_);
      if (!bears(word, stamp_)) return false;
      __builtin_memcpy(values_ + u64{done_} * body_payload, &word, body_payload);
    }
#endif
    return true;
  }

 private:
#ifdef __CUDA_ARCH__
  static constexpr u32 batch = 8;

  struct Pair {
    u64 low;
    u64 high;
  };

  HEADRACE_FN u32 lacks(const Pair& pair) const {
    return u32(((pair.low ^ stamp_) | (pair.high ^ stamp_)) >> 32);
  }

  // Each of the two words is loaded whole. Behind a branch, the loads of a batch would wait for one
  // another.
  HEADRACE_FN void load_if_lacking(Pair& pair, const u64* from) const {
    asm volatile(
        "{.reg .pred p; setp.ne.u32 p, %3, 0; @p ld.relaxed.sys.global.v2.u64 {%0, %1}, [%2];}"
        : "+l"(pair.low), "+l"(pair.high)
        : "l"(from), "r"(lacks(pair))
        : "memory");
  }

  Pair pairs_[batch]{};  // the batch in hand
  bool is_begun_ = false;
#endif
  const u64* words_;
  u8* values_;
  u64 stamp_;
  u32 count_;
  u32 done_ = 0;
};

}  // namespace headrace::detail
