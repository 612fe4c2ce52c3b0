// A pair of axes in SVG, and what is drawn on them.
#pragma once

#include <utility>
#include <vector>

#include "tools/report/markup.hpp"

namespace headrace::detail {

struct Axis {
  using Tick = std::pair<double, std::string>;

  // An axis with about `count` ticks at round values. An empty span is widened.
  static Axis linear(double from, double to, u32 count, std::string title, double least_step = 0);

  double from;  // at the left, or at the bottom
  double to;
  std::vector<Tick> ticks;
  std::string title;
};

class Chart {
 public:
  // The size is that of the area within the axes.
  Chart(double width, double height, Axis across, Axis up);

  double width() const { return width_; }
  double height() const { return height_; }
  double x(double value) const { return width_ * share(across_, value); }
  double y(double value) const { return height_ * (1 - share(up_, value)); }

  // What reaches outside the axes is cut off.
  void draw(const Markup& shapes) { shapes_ += shapes; }
  Markup figure(const Markup& caption) const;

 private:
  static double share(const Axis& axis, double value);

  double width_;
  double height_;
  Axis across_;
  Axis up_;
  Markup shapes_;
};

}  // namespace headrace::detail
