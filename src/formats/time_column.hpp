// What a column of times says about a trace: its step, and whether that is even.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "formats/file_contents.hpp"

namespace headrace::detail {

class TimeColumn {
 public:
  // `cell` is the time as written, whose digits tell how far it was rounded.
  void add(double time, std::string_view cell, u64 line);

  // Ends a segment. The first sets the array's step and origin, and any that is uneven says so.
  void finish(StoredArray& array);

 private:
  std::vector<double> times_;
  std::vector<u32> lines_;
  double finest_place_ = 1e300;  // the least power of ten that any digit stands for
  int most_digits_ = 0;
};

}  // namespace headrace::detail
