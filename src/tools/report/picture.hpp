// A grey image within a chart.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "tools/report/markup.hpp"

namespace headrace::detail {

struct Picture {
  u64 columns;
  u64 rows;
  std::vector<double> values;  // NaN where no pixel is finite
};

// Turns a value into a grey, from 0 for black to 1 for white.
using Shade = std::function<double(double)>;

// The values to show as black and as white. A few hot or dead pixels do not set the scale.
std::pair<double, double> black_and_white(std::vector<double> values);

// Its first row is on top.
Markup image_of(const Picture& picture, const Shade& shade, double width, double height);

}  // namespace headrace::detail
