// Draws a stream of spectra: their mean as a line, and each as a row of a waterfall.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "tools/report/chart.hpp"
#include "tools/report/figures.hpp"
#include "tools/report/picture.hpp"

namespace headrace::detail {
namespace {

constexpr u64 spectrum_width = 880;
constexpr u64 most_waterfall_rows = 300;
// What is weaker than the strongest bin by more than this is drawn as that.
constexpr double most_decibels = 160;

// Holds powers, or a stream's own values if their scale is not known.
class Spectra {
 public:
  Spectra(const Format& format, SpectrumKind kind, const ReportSamples::Kept& kept)
      : kind_(kind), bins_(format.shape.shape().columns), means_(bins_) {
    const Dtype dtype = dtype_of(format.element).value();
    u64 rows = 0;
    for (const auto& record : kept.series) rows += Samples{dtype, record->values}.size() / bins_;
    rows_in_one_ = divide_up(std::max<u64>(rows, 1), most_waterfall_rows);
    waterfall_ = {divide_up(bins_, bins_in_one_), divide_up(rows, rows_in_one_), {}};
    waterfall_.values.assign(waterfall_.columns * waterfall_.rows, std::nan(""));
    std::vector<u64> counts(bins_);
    u64 row = 0;
    for (const auto& record : kept.series) {
      const Samples samples{dtype, record->values};
      for (u64 first = 0; first + bins_ <= samples.size(); first += bins_, ++row) {
        for (u64 place = 0; place < bins_; ++place) {
          const double sample = samples[first + bin_at(place)];
          const double value =
              kind.scale == SpectrumKind::Scale::magnitude ? sample * sample : sample;
          if (!std::isfinite(value)) continue;
          means_[place] += (value - means_[place]) / double(++counts[place]);
          double& point =
              waterfall_.values[row / rows_in_one_ * waterfall_.columns + place / bins_in_one_];
          point = std::fmax(point, value);
        }
      }
    }
    const double strongest = std::ranges::max(means_);
    least_power_ = strongest > 0 ? strongest * std::pow(10, -most_decibels / 10) : 1;
    least_power_ = std::max(least_power_, std::numeric_limits<double>::min());
  }

  bool is_empty() const { return waterfall_.rows == 0; }

  Markup mean_figure() const {
    const auto strongest = u64(std::ranges::max_element(means_) - means_.begin());
    const double top = shown(means_[strongest]);
    const double bottom = shown(std::ranges::min(means_));
    const double margin = top / 32 - bottom / 32;
    Chart chart(
        spectrum_width, 260, frequencies(),
        Axis::linear(bottom - margin, top + margin, 8, is_in_decibels() ? "power, dB" : ""));
    std::string path;
    for (u64 first = 0; first < bins_; first += bins_in_one_) {
      const u64 count = std::min(bins_in_one_, bins_ - first);
      const auto [least, most] = std::ranges::minmax(std::span(means_).subspan(first, count));
      path += (first == 0 ? "M" : "L") +
              place_text(chart.x(frequency_at(double(first) + double(count - 1) / 2))) + " " +
              place_text(chart.y(shown(least)));
      if (most != least) path += "V" + place_text(chart.y(shown(most)));
    }
    chart.draw(tag("path", {{"class", "trace"}, {"d", path}}));
    return chart.figure("The mean spectrum of the waterfall below. Its strongest bin is " +
                        number_text(bin_at(strongest)) + ", at " +
                        short_text(frequency_at(double(strongest))) + " cycles a sample.");
  }

  // `rows_in_record` successive spectra come in each result.
  Markup waterfall_figure(u64 stride, u64 rows_in_record) const {
    Picture picture = waterfall_;
    for (double& value : picture.values) value = std::isnan(value) ? value : shown(value);
    const auto [black, white] = black_and_white(picture.values);
    const double results = double(picture.rows * rows_in_one_ * stride) / double(rows_in_record);
    Chart chart(spectrum_width, 300, frequencies(), Axis::linear(results, 0, 6, "results", 1));
    const auto shade = [black = black, white = white](double value) {
      return (value / 2 - black / 2) / (white / 2 - black / 2);
    };
    chart.draw(image_of(picture, shade,
                        chart.x(frequency_at(double(picture.columns * bins_in_one_) - 0.5)),
                        chart.height()));
    const std::string unit = is_in_decibels() ? " dB" : "";
    return chart.figure("A waterfall of " +
                        (stride == 1 ? "each result" : "one result in " + number_text(stride)) +
                        ", with the first on top. From " + short_text(black) + unit +
                        " in black to " + short_text(white) + unit + " in white.");
  }

 private:
  bool is_in_decibels() const { return kind_.scale != SpectrumKind::Scale::other; }
  double shown(double value) const {
    return is_in_decibels() ? 10 * std::log10(std::max(value, least_power_)) : value;
  }

  // Places run from the lowest frequency to the highest.
  u64 negative_bins() const { return bins_ == kind_.points && bins_ > 2 ? bins_ / 2 : 0; }
  u64 bin_at(u64 place) const { return (place + bins_ - negative_bins()) % bins_; }
  double frequency_at(double place) const {
    return (place - double(negative_bins())) / kind_.points;
  }
  Axis frequencies() const {
    return Axis::linear(frequency_at(-0.5), frequency_at(double(bins_) - 0.5), 10,
                        "frequency, in cycles a sample");
  }

  SpectrumKind kind_;
  u64 bins_;
  u64 bins_in_one_ = divide_up(bins_, spectrum_width);
  u64 rows_in_one_ = 1;
  std::vector<double> means_;
  Picture waterfall_;  // each point is the greatest of those that it stands for
  double least_power_ = 1;
};

}  // namespace

Markup spectrum_figures(const Format& format, SpectrumKind kind, const ReportSamples::Kept& kept) {
  const Spectra spectra(format, kind, kept);
  if (spectra.is_empty()) return tag("p", "This spectrum is too long to draw.");
  return spectra.mean_figure() + spectra.waterfall_figure(kept.stride, format.shape.shape().rows);
}

}  // namespace headrace::detail
