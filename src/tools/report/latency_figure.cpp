// Draws the histogram of a run's latencies, with its percentiles.
#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/figures.hpp"

namespace headrace::detail {
namespace {

double decades_of(Duration time) { return std::log10(std::max(double(time.count()), 1.0)); }
Duration after_decades(double decades) { return Duration(std::llround(std::pow(10, decades))); }

Axis time_axis(double from, double to) {
  Axis axis{from, to, {}, "latency"};
  std::vector<double> multiples{1};
  if (to - from < 4) multiples = {1, 2, 5};
  if (to - from < 1.5) multiples = {1, 1.5, 2, 3, 4, 5, 7};
  for (auto decade = int(from); decade <= to; ++decade) {
    for (const double multiple : multiples) {
      const double at = decade + std::log10(multiple);
      if (at < from || at > to) continue;
      axis.ticks.emplace_back(at, duration_text(after_decades(at)));
    }
  }
  return axis;
}

// It starts below 1, so that a single result shows, and leaves room for the percentiles' labels.
Axis count_axis(u64 most) {
  Axis axis{-0.4, std::max(std::log10(double(most)), 1.0) * 1.45 + 0.2, {}, "results"};
  for (u64 count = 1; count / 10 < most; count *= 10) {
    axis.ticks.emplace_back(std::log10(double(count)), number_text(count));
  }
  return axis;
}

}  // namespace

// Both scales are logarithmic, since the tail is what matters.
Markup latency_figure(const LatencyHistogram& histogram) {
  const std::vector<std::pair<Duration, u64>> buckets = histogram.buckets();
  if (buckets.empty()) return tag("p", "No result has been taken.");
  const double from = decades_of(buckets.front().first) - 0.3;
  const double to = std::min(decades_of(buckets.back().first) + 0.3, 18.9);
  const double bar_width = std::max((to - from) / 110, 0.02);
  std::map<u32, u64> bars;
  u64 most = 0;
  for (const auto& [middle, count] : buckets) {
    most = std::max(most, bars[u32((decades_of(middle) - from) / bar_width)] += count);
  }

  Chart chart(850, 220, time_axis(from, to), count_axis(most));
  for (const auto& [number, count] : bars) {
    const double start = from + number * bar_width;
    const double top = chart.y(std::log10(double(count)));
    chart.draw(tag(
        "rect",
        {{"class", "bar"},
         {"x", chart.x(start)},
         {"y", top},
         {"width", chart.x(start + bar_width) - chart.x(start) - 1},
         {"height", chart.height() - top}},
        tag("title", counted(count, "result") + " from " + duration_text(after_decades(start)))));
  }
  const Latency latency = histogram.summary();
  double line = 0;
  for (const auto& [name, time] : {std::pair{"p50 ", latency.p50},
                                   {"p99 ", latency.p99},
                                   {"p99.9 ", latency.p999},
                                   {"max ", latency.max}}) {
    const double x = chart.x(decades_of(time));
    chart.draw(
        tag("line", {{"class", "percentile"}, {"x1", x}, {"x2", x}, {"y2", chart.height()}}));
    chart.draw(tag("text", {{"class", "end"}, {"x", x - 4}, {"y", line += 14}},
                   name + duration_text(time)));
  }
  return chart.figure(
      "From a record's timestamp until a sink took its result. A source that runs "
      "at full speed adds its records' wait in the ring.");
}

}  // namespace headrace::detail
