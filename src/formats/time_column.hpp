// What a column of times says about a trace: its step, and whether that is even.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/file_contents.hpp"

namespace headrace::detail {

// Its memory does not grow with the count of times.
class TimeColumn {
 public:
  // `cell` is the time as written, whose digits tell how far it was rounded.
  void add(double time, std::string_view cell, u64 line);
  // For a time that is known to be rounded to `unit`.
  void add_rounded(double time, double unit, u64 line);

  // Ends a segment. The first sets the array's step and origin, and any that is uneven says so.
  void finish(StoredArray& array);

 private:
  struct Step {
    double from = 0;
    double to = 0;
    u64 line = 0;

    double size() const { return to - from; }
  };

  struct Segment {
    u64 count = 0;
    double last = 0;
    Step least;
    Step greatest;  // or the first that is not a number
    // Every step is checked, and these evenly chosen times show whether steps add up to a drift.
    std::vector<double> kept;
    u64 spacing = 1;
  };

  Segment segment_;
  double finest_place_ = 1e300;  // the least power of ten that any digit stands for
  int most_digits_ = 0;
};

// Whether a cell may be a date, a time of day, or a part of those.
bool may_be_clock(std::string_view cell);

// Times such as "2024-01-01 10:00:00.5+01:00", "1/2/24 9:30 PM" or "10:00:00", in seconds from the
// first. A date that does not start with its year says only when the day changes.
class ClockColumn {
 public:
  // After a text of another kind, the column is a label, and says nothing.
  void add(std::string_view text, u64 line);
  void finish(StoredArray& array);

 private:
  TimeColumn times_;
  bool is_label_ = false;
  bool has_started_ = false;
  // Of the first row, and of the last.
  double first_day_ = 0;
  double first_seconds_ = 0;
  double day_ = 0;
  double seconds_ = 0;
  std::string date_;
};

}  // namespace headrace::detail
