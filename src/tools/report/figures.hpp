// The figures of a run's HTML report.
#pragma once

#include <headrace/stages/frames/spot.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <span>

#include "base/record_type.hpp"
#include "run/latency_histogram.hpp"
#include "run/report_samples.hpp"
#include "tools/report/markup.hpp"

namespace headrace::detail {

// A record of numbers. A complex one is drawn as its magnitude.
struct Samples {
  Dtype dtype;
  std::span<const u8> bytes;

  u64 size() const { return bytes.size() / size_of(dtype); }
  double operator[](u64 index) const;
};

// The whole record, and closer looks at a long one's ranges or tallest peaks.
Markup trace_figures(Samples samples, std::span<const Range> ranges, std::span<const Peak> peaks);
Markup frame_figure(Samples pixels, u64 columns, std::span<const Centroid> centroids);

// What a stream's rows hold, if they are spectra.
struct SpectrumKind {
  enum class Scale : u8 { magnitude, power, other };

  Scale scale;
  u32 points;  // of the transform. A row of as many bins has the negative frequencies too.
};

// The mean spectrum of the records that were kept, and a waterfall of them.
Markup spectrum_figures(const Format& format, SpectrumKind kind, const ReportSamples::Kept& kept);
Markup latency_figure(const LatencyHistogram& histogram);

}  // namespace headrace::detail
