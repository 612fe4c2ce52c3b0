// A stage's inputs and outputs, and what it keeps between records.
#pragma once

#include <headrace/detail/ring/stamped_words.hpp>
#include <headrace/detail/stage/record.hpp>
#include <headrace/detail/stage/scratch.hpp>

namespace headrace {

// A record, or a stretch of it for a stage that has `Ranges` or `reads`.
template <class T>
class In {
 public:
  HEADRACE_FN In(const T* samples, u32 size, u32 offset, u32 number, const T* lead, u32 flags = 0,
                 u32 full_scale = 0)
      : samples_(samples),
        lead_(lead),
        size_(size),
        offset_(offset),
        number_(number),
        flags_(flags),
        full_scale_(full_scale) {}

  HEADRACE_FN T operator[](u32 index) const { return samples_[index]; }
  HEADRACE_FN const T* data() const { return samples_; }
  HEADRACE_FN u32 size() const { return size_; }

  // Where element 0 lies in the record.
  HEADRACE_FN u32 offset() const { return offset_; }
  // The range's place in the user's list.
  HEADRACE_FN u32 range() const { return number_; }
  // The record's first samples, as many as the stage's `lead_samples` asks for.
  HEADRACE_FN const T* lead() const { return lead_; }
  // The record's `RecordFlag`s so far, from all of the stage's inputs.
  HEADRACE_FN u32 flags() const { return flags_; }
  // For samples as their source measured them: the value from which one is saturated, or the
  // greatest `u32` if only their type limits them. 0 once a stage has computed with them.
  HEADRACE_FN u32 full_scale() const { return full_scale_; }

 private:
  const T* samples_;
  const T* lead_;
  u32 size_;
  u32 offset_;
  u32 number_;
  u32 flags_;
  u32 full_scale_;
};

// A stage that takes this is called once more when its stream ends, with empty inputs. What it
// gives then is its last result.
class StreamEnd {
 public:
  HEADRACE_FN explicit StreamEnd(bool is_reached) : is_reached_(is_reached) {}
  HEADRACE_FN explicit operator bool() const { return is_reached_; }

 private:
  bool is_reached_;
};

namespace detail {

inline constexpr u32 max_input_ports = 8;
inline constexpr u32 max_output_ports = 16;

// One thread's view of an output. The values have room before them for a `Head`, so that both are
// sent as one message.
struct OutputView {
  HEADRACE_FN static constexpr u64 bytes(u64 value_bytes) {
    return Scratch::bytes<u8>(sizeof(Head) + value_bytes + message_slack);
  }

  HEADRACE_FN void allocate(Scratch& scratch, u32 elements, u32 element_bytes) {
    values = scratch.take<u8>(bytes(u64{elements} * element_bytes)) + sizeof(Head);
    count = elements;
  }

  u8* values;
  u32 count;
  u32 omitted;
  u32 flags;
  u32 capacity;
  u32 first = 0;  // where the values lie in the whole output, or in each of its planes
};

}  // namespace detail

// A stage's output. It is as long as the first input, or as the stage's `output_size` says. If the
// stage declares `max_output_size`, it starts empty and the stage calls `resize`, once.
template <class T>
class Out {
 public:
  HEADRACE_FN Out(detail::OutputView& produced, Scratch& scratch)
      : produced_(&produced), scratch_(&scratch) {}

  HEADRACE_FN T& operator[](u32 index) const { return data()[index]; }
  HEADRACE_FN T* data() const { return reinterpret_cast<T*>(produced_->values); }
  HEADRACE_FN u32 size() const { return produced_->count; }

  // All members ask for the same count. What exceeds `max_output_size` is flagged and counted as
  // omitted, and `size` tells what is left.
  HEADRACE_FN void resize(u32 count) const {
    produced_->allocate(*scratch_, lesser(count, produced_->capacity), sizeof(T));
    produced_->omitted = count - size();
    if (size() < count) flag(RecordFlag::truncated);
  }

  // Filters the record out of this output. All members call it, or none.
  HEADRACE_FN void skip() const { produced_->flags |= detail::Marker::absent; }

  // Sets bits of the result's flags. All members set the same.
  HEADRACE_FN void flag(u32 bits) const { produced_->flags |= bits & ~detail::Marker::any; }

 private:
  detail::OutputView* produced_;
  Scratch* scratch_;
};

// As many outputs as the stage's `output_count` says.
template <class T>
class Outs {
 public:
  HEADRACE_FN Outs(detail::OutputView* produced, u32 count, Scratch& scratch)
      : produced_(produced), scratch_(&scratch), count_(count) {}

  HEADRACE_FN Out<T> operator[](u32 port) const { return {produced_[port], *scratch_}; }
  HEADRACE_FN u32 size() const { return count_; }

 private:
  detail::OutputView* produced_;
  Scratch* scratch_;
  u32 count_;
};

// An array that starts as zeros and lasts from record to record. It is as long as the first input
// can be, or as the stage's `kept_size` says.
template <class T>
class Kept {
 public:
  HEADRACE_FN Kept(T* values, u32 size) : values_(values), size_(size) {}

  HEADRACE_FN T& operator[](u32 index) const { return values_[index]; }
  HEADRACE_FN T* data() const { return values_; }
  HEADRACE_FN u32 size() const { return size_; }

 private:
  T* values_;
  u32 size_;
};

}  // namespace headrace
