// Picks an axis's ticks, and draws a chart's grid and labels.
#include "tools/report/chart.hpp"

#include <algorithm>
#include <cmath>

namespace headrace::detail {

// Differences are taken between halves, so that the span of two finite numbers cannot overflow.
Axis Axis::linear(double from, double to, u32 count, std::string title, double least_step) {
  if (from == to) {
    const double margin = std::max(1.0, std::abs(from) * 1e-6);
    from -= from > -1e308 ? margin : 0;
    to += to < 1e308 ? margin : 0;
  }
  Axis axis{from, to, {}, std::move(title)};
  const double rough = std::max(std::abs(to / 2 - from / 2) / count * 2, least_step);
  const double decade = std::pow(10, std::floor(std::log10(rough)));
  const double step = decade * (rough > 5 * decade   ? 10
                                : rough > 2 * decade ? 5
                                : rough > decade     ? 2
                                                     : 1);
  const double first = std::ceil(std::min(from, to) / step);
  for (u32 i = 0; i <= count && (first + i) * step <= std::max(from, to); ++i) {
    axis.ticks.emplace_back((first + i) * step, short_text((first + i) * step));
  }
  return axis;
}

Chart::Chart(double width, double height, Axis across, Axis up)
    : width_(width), height_(height), across_(std::move(across)), up_(std::move(up)) {}

double Chart::share(const Axis& axis, double value) {
  return (value / 2 - axis.from / 2) / (axis.to / 2 - axis.from / 2);
}

Markup Chart::figure(const Markup& caption) const {
  std::size_t longest = 1;
  Markup grid;
  Markup labels;
  for (const auto& [value, text] : across_.ticks) {
    grid += tag("line", {{"x1", x(value)}, {"x2", x(value)}, {"y2", height_}});
    labels += tag("text", {{"x", x(value)}, {"y", height_ + 16}}, text);
  }
  for (const auto& [value, text] : up_.ticks) {
    grid += tag("line", {{"y1", y(value)}, {"y2", y(value)}, {"x2", width_}});
    labels += tag("text", {{"class", "end"}, {"x", -6}, {"y", y(value) + 4}}, text);
    longest = std::max(longest, text.size());
  }
  const double left = 7 * double(longest) + (up_.title.empty() ? 12 : 30);
  const double below = across_.title.empty() ? 22 : 38;
  labels += tag("text", {{"x", width_ / 2}, {"y", height_ + 33}}, across_.title);
  labels +=
      tag("text", {{"transform", "rotate(-90)"}, {"x", -height_ / 2}, {"y", 14 - left}}, up_.title);
  const Markup area = tag("svg", {{"width", width_}, {"height", height_}},
                          tag("g", {{"class", "grid"}}, grid) + shapes_) +
                      tag("rect", {{"class", "edge"}, {"width", width_}, {"height", height_}});
  const double whole = left + width_ + 24;
  const std::string box =
      place_text(-left) + " -8 " + place_text(whole) + " " + place_text(height_ + below + 8);
  return tag("figure",
             tag("svg", {{"viewBox", box}, {"width", whole}, {"role", "img"}}, area + labels) +
                 tag("figcaption", caption)) +
         "\n";
}

}  // namespace headrace::detail
