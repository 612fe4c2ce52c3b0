// `find_peaks`: the steps of the `peaks` stage, with SciPy's bounds for each sample between them,
// and SciPy's further properties after them.
#include <headrace/error.hpp>
#include <headrace/find_peaks.hpp>
#include <headrace/stages/peaks/peaks.hpp>

#include "base/memory.hpp"
#include "base/record_type.hpp"
#include "base/text.hpp"

namespace headrace {
namespace {

using namespace detail;
using namespace detail::peaks;
using Condition = std::optional<SignalConditions::Bounds>;

// What holds for the whole signal. A bound for each sample is applied afterwards.
Limits common_limits(const Condition& condition) {
  Limits limits;
  if (condition && condition->min.size() == 1) limits.min = condition->min[0];
  if (condition && condition->max.size() == 1) limits.max = condition->max[0];
  return limits;
}

bool differs_by_sample(const Condition& condition) {
  return condition && (condition->min.size() > 1 || condition->max.size() > 1);
}

// No bound admits NaN, not even an infinite one.
bool admits(const Condition& condition, u32 index, double value) {
  const auto at = [&](std::span<const double> bound) {
    return bound[bound.size() > 1 ? index : 0];
  };
  return !condition || ((condition->min.empty() || at(condition->min) <= value) &&
                        (condition->max.empty() || value <= at(condition->max)));
}

void check_conditions(u64 samples, const SignalConditions& given) {
  if (samples > max_samples)
    throw InputError("`x` is past the limit of " + number_text(max_samples) + " samples");
  for (const Condition* condition :
       {&given.plateau_size, &given.height, &given.threshold, &given.prominence, &given.width}) {
    for (const auto bound : {condition->value_or(SignalConditions::Bounds{}).min,
                             condition->value_or(SignalConditions::Bounds{}).max}) {
      if (bound.size() > 1 && bound.size() != samples)
        throw InputError("a condition's array must be as long as `x`");
    }
  }
  if (!(given.distance >= 1)) throw InputError("`distance` must be greater or equal to 1");
  if ((given.prominence || given.width) && !(given.wlen > 1))
    throw InputError("`wlen` must be larger than 1");
  if (given.width && given.rel_height < 0)
    throw InputError("`rel_height` must be greater or equal to 0.0");
}

u32 rounded_up(double length) { return u32(ceiling(lesser<double>(length, 1U << 30))); }

class Search {
 public:
  Search(std::span<const double> samples, const SignalConditions& given)
      : x_(samples),
        given_(given),
        scratch_bytes_(Peaks().scratch_bytes(u32(x_.size()))),
        memory_(allocate_array(scratch_bytes_)),
        scratch_(nullptr, 0, memory_.get(), scratch_bytes_, false),
        keys_({x_.data(), u32(x_.size()), false, 0}),
        local_{common_limits(given.plateau_size), common_limits(given.height),
               common_limits(given.threshold)},
        maxima_(keys_, local_, scratch_),
        pyramid_(Solo{}, keys_, scratch_,
                 [&](u32 chunk, Extent<double> extent) { maxima_.mark(Solo{}, chunk, extent); }) {}

  SignalPeaks run() {
    List list = maxima_.list(Solo{}, pyramid_, scratch_);
    std::vector<u32> admitted;
    if (differs_by_sample(given_.plateau_size) || differs_by_sample(given_.height) ||
        given_.threshold) {
      std::copy_if(list.items, list.items + list.size, std::back_inserter(admitted),
                   [&](u32 index) { return is_admitted_locally(index); });
      list = {admitted.data(), u32(admitted.size())};
    }
    if (given_.distance > 2 && list.size > 1) {
      list = Thinning<Solo>({}, list, rounded_up(given_.distance), scratch_)
                 .apply(keys_.signal(), scratch_);
    }
    if (given_.prominence || given_.width) {
      vectorised([&] {
        for (u32 m = 0; m < list.size; ++m) add_if_shapely(list[m]);
      });
    } else {
      found_.indices.assign(list.items, list.items + list.size);
    }
    if (given_.plateau_size || given_.height || given_.threshold) {
      for (const i64 index : found_.indices) add_local_properties(u32(index));
    }
    return std::move(found_);
  }

 private:
  Range plateau_at(u32 index) const {
    Range plateau{index, index};
    while (x_[plateau.first - 1] == x_[index]) --plateau.first;
    while (x_[plateau.last + 1] == x_[index]) ++plateau.last;
    return plateau;
  }

  bool is_admitted_locally(u32 index) const {
    return admits(given_.height, index, x_[index]) &&
           admits(given_.threshold, index, x_[index] - x_[index - 1]) &&
           admits(given_.threshold, index, x_[index] - x_[index + 1]) &&
           (!given_.plateau_size || admits(given_.plateau_size, index, plateau_at(index).size()));
  }

  // The nearest of the lowest samples between the peak and higher ground, or the boundary `limit`.
  template <Toward toward>
  u32 base_of(u32 index, u32 limit) const {
    constexpr u32 back = toward == Toward::start ? 1 : 0;
    const auto flank =
        pyramid_.seek<toward>(Solo{}, index + back, limit,
                              [&](Extent<double> extent) { return !(extent.high <= x_[index]); });
    const auto is_base = [&](Extent<double> extent) { return !(extent.low > flank.lowest); };
    return pyramid_.seek<toward>(Solo{}, index + back, flank.boundary, is_base).boundary - back;
  }

  void add_if_shapely(u32 index) {
    const u32 reach = rounded_up(given_.wlen) / 2;
    const PeakShape shape =
        measure(Solo{}, pyramid_, index,
                {common_limits(given_.prominence), {}, reach, given_.rel_height, 0});
    if (!shape.admitted || !admits(given_.prominence, index, shape.prominence) ||
        !admits(given_.width, index, shape.right - shape.left))
      return;
    found_.indices.push_back(index);
    found_.prominences.push_back(shape.prominence);
    found_.left_bases.push_back(base_of<Toward::start>(index, index - lesser(index, reach)));
    found_.right_bases.push_back(
        base_of<Toward::end>(index, index + 1 + lesser(keys_.size() - 1 - index, reach)));
    if (!given_.width) return;
    found_.left_ips.push_back(shape.left);
    found_.right_ips.push_back(shape.right);
  }

  void add_local_properties(u32 index) {
    if (given_.height) found_.peak_heights.push_back(x_[index]);
    if (given_.threshold) {
      found_.left_thresholds.push_back(x_[index] - x_[index - 1]);
      found_.right_thresholds.push_back(x_[index] - x_[index + 1]);
    }
    if (!given_.plateau_size) return;
    const Range plateau = plateau_at(index);
    found_.left_edges.push_back(plateau.first);
    found_.right_edges.push_back(plateau.last);
  }

  std::span<const double> x_;
  const SignalConditions& given_;
  u64 scratch_bytes_;
  Memory memory_;
  Scratch scratch_;
  Keys<double> keys_;
  LocalConditions local_;
  Maxima<double> maxima_;
  Pyramid<double> pyramid_;
  SignalPeaks found_;
};

}  // namespace

SignalPeaks find_peaks(std::span<const double> signal, const SignalConditions& conditions) {
  check_conditions(signal.size(), conditions);
  return signal.size() < Peaks::min_samples ? SignalPeaks{} : Search(signal, conditions).run();
}

}  // namespace headrace
