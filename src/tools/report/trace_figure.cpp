// Draws a one-dimensional record as a line, with its ranges and peaks.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/figures.hpp"

namespace headrace::detail {
namespace {

constexpr double whole_width = 880;
constexpr u64 most_marks = 2000;
constexpr u64 most_close_ups = 24;

// The finite samples of one column of the picture. Empty if `least > most`.
struct Envelope {
  double at;
  double least = std::numeric_limits<double>::infinity();
  double most = -least;
};

// Extremes, not means, so that no pulse is too narrow to show.
std::vector<Envelope> envelopes_of(Samples samples, Range view, u64 columns) {
  std::vector<Envelope> envelopes;
  columns = std::min<u64>(columns, view.size());
  for (u64 column = 0; column < columns; ++column) {
    const u64 first = view.first + view.size() * column / columns;
    const u64 end = view.first + view.size() * (column + 1) / columns;
    Envelope& envelope = envelopes.emplace_back(Envelope{double(first + end - 1) / 2});
    for (u64 i = first; i < end; ++i) {
      const double sample = samples[i];
      if (!std::isfinite(sample)) continue;
      envelope.least = std::min(envelope.least, sample);
      envelope.most = std::max(envelope.most, sample);
    }
  }
  return envelopes;
}

Axis value_axis(const std::vector<Envelope>& envelopes, u32 ticks) {
  double least = std::ranges::min(envelopes, {}, &Envelope::least).least;
  double most = std::ranges::max(envelopes, {}, &Envelope::most).most;
  if (least > most) least = most = 0;
  const double margin = most / 16 - least / 16;
  constexpr double limit = std::numeric_limits<double>::max();
  return Axis::linear(std::max(least - margin, -limit), std::min(most + margin, limit), ticks, "");
}

Markup line_through(const Chart& chart, const std::vector<Envelope>& envelopes) {
  std::string path;
  bool after_gap = true;
  for (const Envelope& envelope : envelopes) {
    const bool starts = std::exchange(after_gap, envelope.least > envelope.most);
    if (after_gap) continue;
    path += (starts ? "M" : "L") + place_text(chart.x(envelope.at)) + " " +
            place_text(chart.y(envelope.least));
    if (starts || envelope.most != envelope.least) path += "V" + place_text(chart.y(envelope.most));
  }
  return tag("path", {{"class", "trace"}, {"d", path}});
}

// A dot on the peak, and a bar for its width at the record's level at the peak's left edge.
Markup mark_of(const Chart& chart, Samples samples, const Peak& peak) {
  const std::string facts = "index " + number_text(peak.index) + ", height " +
                            short_text(peak.height) + ", prominence " +
                            short_text(peak.prominence) + ", width " + short_text(peak.width);
  Markup mark =
      tag("circle",
          {{"cx", chart.x(double(peak.index))}, {"cy", chart.y(samples[peak.index])}, {"r", 3.5}},
          tag("title", facts));
  if (peak.left >= 0 && peak.left < double(samples.size() - 1)) {
    const auto before = u64(peak.left);
    const double level =
        chart.y(std::lerp(samples[before], samples[before + 1], peak.left - double(before)));
    mark += tag(
        "line",
        {{"x1", chart.x(peak.left)}, {"x2", chart.x(peak.right)}, {"y1", level}, {"y2", level}});
  }
  return tag("g", {{"class", "peak"}}, mark);
}

Markup view_of(Samples samples, Range view, bool is_whole, std::span<const Range> ranges,
               std::span<const Peak> peaks, const std::string& caption) {
  const double width = is_whole ? whole_width : 240;
  const std::vector<Envelope> envelopes = envelopes_of(samples, view, u64(width));
  Chart chart(width, is_whole ? 260 : 130,
              Axis::linear(view.first, view.last, is_whole ? 10 : 4, is_whole ? "sample" : "", 1),
              value_axis(envelopes, is_whole ? 8 : 5));
  for (const Range range : ranges.first(std::min(ranges.size(), most_marks))) {
    const double left = chart.x(range.first);
    chart.draw(tag("rect",
                   {{"class", "range"},
                    {"x", left},
                    {"width", std::max(chart.x(range.last) - left, 1.0)},
                    {"height", chart.height()}},
                   tag("title", number_text(range.first) + "-" + number_text(range.last))));
  }
  chart.draw(line_through(chart, envelopes));
  u64 marks = 0;
  for (const Peak& peak : peaks) {
    if (peak.index < view.first || peak.index > view.last || ++marks > most_marks) continue;
    chart.draw(mark_of(chart, samples, peak));
  }
  return chart.figure(caption + (marks > most_marks ? " Only the first " + number_text(most_marks) +
                                                          " peaks are marked."
                                                    : ""));
}

}  // namespace

double Samples::operator[](u64 index) const {
  return with_any_type(dtype, [&]<class T>(T number) {
    std::memcpy(&number, bytes.data() + index * sizeof number, sizeof number);
    if constexpr (is_complex<T>) {
      return abs(c128(number));
    } else {
      return double(number);
    }
  });
}

Markup trace_figures(Samples samples, std::span<const Range> ranges, std::span<const Peak> peaks) {
  if (samples.size() == 0) return tag("p", "This record is empty.");
  const Range all{0, u32(samples.size() - 1)};
  if (ranges.size() == 1 && ranges[0].size() >= all.size()) ranges = {};
  std::string legend = ranges.empty() ? "" : "The ranges are shaded. ";
  if (!peaks.empty()) legend += "A dot marks each peak, and a bar its width.";
  Markup whole = view_of(samples, all, true, ranges, peaks, legend);
  if (double(samples.size()) <= whole_width) return whole;

  Markup close_ups;
  for (u64 i = 0; i < std::min(ranges.size(), most_close_ups); ++i) {
    if (ranges[i].last > all.last) continue;
    close_ups += view_of(samples, ranges[i], false, {}, peaks, "Range " + number_text(i));
  }
  std::vector<Peak> tallest(ranges.empty() ? std::min<u64>(peaks.size(), 3) : 0);
  std::ranges::partial_sort_copy(peaks, tallest, std::greater{}, &Peak::height, &Peak::height);
  for (const Peak& peak : tallest) {
    if (peak.index > all.last) continue;
    const auto reach = u64(peak.width < 1e6 ? std::max(5 * peak.width, 20.0) : 5e6);
    const Range near{u32(peak.index - std::min(peak.index, reach)),
                     u32(std::min<u64>(peak.index + reach, all.last))};
    close_ups += view_of(samples, near, false, {}, peaks, "Around " + number_text(peak.index));
  }
  return whole + tag("div", {{"class", "tiles"}}, close_ups);
}

}  // namespace headrace::detail
