// Searches for peaks on the caller's thread, with no run to start.
#pragma once

#include <headrace/element.hpp>
#include <headrace/stages/peaks/peak.hpp>
#include <headrace/value.hpp>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace headrace {

// The `peaks` stage, for records of one type and length. One thread at a time uses it.
class PeakFinder {
 public:
  // Throws `InputError`.
  PeakFinder(Dtype dtype, std::uint64_t samples, const Settings& settings);

  // The peaks are valid until the next call.
  std::span<const Peak> find(const void* record);

 private:
  struct Core;
  std::shared_ptr<Core> core_;
};

// The arguments of `scipy.signal.find_peaks`.
struct SignalConditions {
  // A bound is empty if there is none. Otherwise it has one number, or one for each sample.
  struct Bounds {
    std::span<const double> min;
    std::span<const double> max;
  };

  std::optional<Bounds> plateau_size;
  std::optional<Bounds> height;
  std::optional<Bounds> threshold;
  double distance = 1;
  std::optional<Bounds> prominence;
  std::optional<Bounds> width;
  double wlen = infinity;
  double rel_height = 0.5;
};

// Its result. As there, a property is filled in only if its condition is given.
struct SignalPeaks {
  std::vector<std::int64_t> indices;
  std::vector<std::int64_t> left_edges, right_edges;
  std::vector<double> peak_heights;
  std::vector<double> left_thresholds, right_thresholds;
  std::vector<double> prominences;  // these three also for `width`
  std::vector<std::int64_t> left_bases, right_bases;
  std::vector<double> left_ips, right_ips;
};

// Throws `InputError`.
SignalPeaks find_peaks(std::span<const double> signal, const SignalConditions& conditions);

}  // namespace headrace
