// How a node declares its parameters. It has a member function
//
//   template <class Declare>
//   void parameters(Declare& declare) {
//     declare(gain, {.name = "gain", .help = "What each sample is multiplied by", .min = 0});
//   }
//
// from which settings, flags and help all derive. A member's initial value is its default.
#pragma once

#include <headrace/detail/stage/record.hpp>

namespace headrace {

// What an array has a whole number of values for, in order. A team that works on part of a record
// then needs only that part of the array on its chip, and may read no other. Along `blocks`, its
// rows are shared out among the blocks of an exchange, as the elements of an exchanged array are.
enum class Along : u8 { nothing, input, items, blocks };

struct Parameter {
  const char* name = "";
  const char* help = "";
  const char* unit = "";
  const char* choices = "";  // for an enumeration: the names of 0, 1, ..., joined by '|'
  double min = -infinity;
  double max = infinity;
  bool fixed = false;  // otherwise it is live: `Run::set` changes it between records
  Along along = Along::nothing;
  // For an array that is a table: its columns, joined by '|', each with any other names after
  // commas. A text file's header row then says where they are.
  const char* columns = "";
  bool is_list = false;  // an array that is one row or one column, so that a table is refused
};

// A list of numbers of any length, which lies in the memory of the teams that read it. It is set
// from a list, or from a file.
template <class T>
class Array {
 public:
  HEADRACE_FN T operator[](u32 index) const { return values_[index]; }
  HEADRACE_FN const T* data() const { return values_; }
  HEADRACE_FN u32 size() const { return size_; }
  // 0 if it was set from a flat list.
  HEADRACE_FN u32 columns() const { return columns_; }

  // Whether it has a value for each element of such a record, and not in other rows.
  HEADRACE_FN bool matches(Shape shape) const {
    return size_ == shape.size() && (columns_ == 0 || columns_ == shape.columns);
  }

  // For an array that may also be one value for all, or not be set.
  HEADRACE_FN T value_or(u32 index, T unset) const {
    if constexpr (detail::gpu_code) {
      return size_ == 0 ? unset : values_[size_ == 1 ? 0 : index];
    } else {
      // Loading this whatever the size lets it leave a loop, which then vectorises.
      const T common = *(size_ == 0 ? &unset : values_);
      return size_ > 1 ? values_[index] : common;
    }
  }

 private:
  const T* values_ = nullptr;
  u32 size_ = 0;
  u32 columns_ = 0;
};

// Counts how often it has been set to true. A stage notices a press by keeping the last count.
struct Button {
  u32 presses = 0;
};

// A condition: MIN, MIN:MAX or :MAX, ends included. An open side admits everything, NaN too.
struct Limits {
  double min = -infinity;
  double max = infinity;

  HEADRACE_FN bool admits(double value) const {
    const bool is_open = all_of(min == -infinity, max == infinity);
    return (u32{is_open} | u32{all_of(min <= value, value <= max)}) != 0;
  }
};

// A number, or `first:N` for the mean of each record's first N samples.
struct Baseline {
  double level = 0;
  u32 first = 0;
};

// BEFORE,AFTER: a stretch of samples around some index.
struct Gate {
  bool set = false;
  u32 before = 0;
  u32 after = 0;
};

// The parts of a record that a stage reads. The engine keeps the list, fetches these parts alone,
// runs the stage on each, and joins the outputs in the list's order.
struct Ranges {};

}  // namespace headrace
