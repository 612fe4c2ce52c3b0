// A body of stamped words, for a short record that several lanes write. Each word has four bytes of
// data, or fewer for short elements, so that any lane's part is whole words. The rules are those of
// stamped_words.hpp: the writers need no fence, and the poll that finds the last part has also
// fetched it.
#pragma once

#include <headrace/detail/ring/stamped_words.hpp>

namespace headrace::detail {

// A GPU reads only bodies that have this much data in a word.
inline constexpr u32 full_body_payload = 4;

// The bytes of data in each word.
HEADRACE_FN constexpr u32 body_payload(u32 element_bytes) {
  return lesser(element_bytes & (0 - element_bytes), full_body_payload);
}

// The words that these elements fill.
HEADRACE_FN constexpr u32 body_words(u32 count, u32 element_bytes) {
  return count * (element_bytes >> body_payload(element_bytes) / 2);
}

// Sends one lane's part of `count` words. The team's last threads do so, while its first threads
// send the head. Words after the `filled` ones have zeros, as all of a marker's do.
template <class Team>
HEADRACE_FN void send_part(Team team, u64* words, const u8* values, u32 payload, u32 filled,
                           u32 count, u64 stamp) {
  HEADRACE_ROLLED
  for (u32 i = team.size() - 1 - team.rank(); i < count; i += team.size()) {
    u32 value = 0;
    const u8* own = values + u64{i} * payload;
    if (i < filled && payload != full_body_payload) {
      value = own[0] | u32{own[payload - 1]} << 8;
    } else if (i < filled && gpu_code) {
      value = *reinterpret_cast<const u32*>(own);
    } else if (i < filled) {
      copy_memory(&value, own, sizeof value);
    }
    store_after_fence(words + i, value | stamp);
  }
}

// Each of the next two is one thread's share of reading a body, and reloads only the words that
// have not arrived. `poll` is true once the thread has copied the data of all its words to
// `values`.

class GpuBodyReader {
 public:
  HEADRACE_FN GpuBodyReader(const u64* words, u32 count, u32 /*payload*/, u64 stamp, u8* values)
      : words_(words), values_(values), stamp_(stamp), count_(count) {}

  template <class Unit>
  HEADRACE_FN bool poll(Unit unit) {
    constexpr u32 step = Unit::size();
    HEADRACE_ROLLED
    for (; done_ < count_ / 2; done_ += batch * step, is_begun_ = false) {
      const u32 first = done_ + unit.rank();
      const auto exists = [=, pairs = count_ / 2](u32 k) { return first + k * step < pairs; };
      if (!is_begun_) {
        HEADRACE_UNROLL
        for (u32 k = 0; k < batch; ++k) pairs_[k].low = pairs_[k].high = exists(k) ? 0 : stamp_;
        is_begun_ = true;
      }
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        const u64* from = words_ + 2 * u64{first} + 2 * k * step;
        gpu::load_pair_if(missing_stamps(pairs_[k]), from, pairs_[k].low, pairs_[k].high);
      }
      u32 missing = 0;
      HEADRACE_UNROLL
      for (const Pair& pair : pairs_) missing |= missing_stamps(pair);
      if (missing != 0) return false;
      HEADRACE_UNROLL
      for (u32 k = 0; k < batch; ++k) {
        if (!exists(k)) continue;
        auto* to = reinterpret_cast<gpu::Vector2*>(values_) + first;
        to[k * step] = {u32(pairs_[k].low), u32(pairs_[k].high)};
      }
    }
    return true;
  }

 private:
  static constexpr u32 batch = 8;

  struct Pair {
    u64 low;
    u64 high;
  };

  // Not 0 unless both words bear the stamp.
  HEADRACE_FN u32 missing_stamps(const Pair& pair) const {
    return u32(((pair.low ^ stamp_) | (pair.high ^ stamp_)) >> 32);
  }

  Pair pairs_[batch]{};  // the current batch
  bool is_begun_ = false;
  const u64* words_;
  u8* values_;
  u64 stamp_;
  u32 count_;
  u32 done_ = 0;
};

struct CpuBodyReader {
  template <class Unit>
  HEADRACE_FN bool poll(Unit /*unit*/) {
    for (; done < count; ++done) {
      const u64 word = load_before_fence(words + done);
      if (!has_stamp(word, stamp)) return false;
      // The next word overwrites what is too much.
      copy_memory(values + u64{done} * payload, &word, full_body_payload);
    }
    return true;
  }

  const u64* words;
  u32 count;
  u32 payload;
  u64 stamp;
  u8* values;
  u32 done = 0;
};

using StampedBodyReader = Choose<gpu_code, GpuBodyReader, CpuBodyReader>::Type;

}  // namespace headrace::detail
