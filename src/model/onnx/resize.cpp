// ONNX's Resize and Upsample: along each axis in turn, a weighted sum of a few neighbours.
#include <algorithm>
#include <numeric>

#include "base/text.hpp"
#include "model/onnx/operator.hpp"

namespace headrace::detail::model {
namespace {

// Places are worked out in float32, as ONNX Runtime does, since that decides which neighbour is
// nearest.
struct Scaling {
  u32 axis;
  i64 from;
  i64 to = 0;
  float scale = 1;
  float start = 0;  // these two are of the region of interest
  float end = 1;
};

float source_of(const std::string& mode, const Scaling& axis, float x) {
  const auto from = float(axis.from);
  const auto to = float(axis.to);
  const float centred = (x + 0.5F) / axis.scale - 0.5F;
  if (mode == "half_pixel") return centred;
  if (mode == "asymmetric") return x / axis.scale;
  if (mode == "pytorch_half_pixel") return to > 1 ? centred : 0;
  if (mode == "tf_half_pixel_for_nn") return (x + 0.5F) / axis.scale;
  if (mode == "align_corners") return to > 1 ? x * (from - 1) / (to - 1) : 0;
  if (mode == "half_pixel_symmetric") return from / 2 * (1 - to / (axis.scale * from)) + centred;
  require(mode == "tf_crop_and_resize",
          "has the unknown coordinate_transformation_mode " + in_quotes(mode));
  return to > 1 ? axis.start * (from - 1) + x * (axis.end - axis.start) * (from - 1) / (to - 1)
                : 0.5F * (axis.start + axis.end) * (from - 1);
}

double nearest(const std::string& mode, double x) {
  if (mode == "floor") return std::floor(x);
  if (mode == "ceil") return std::ceil(x);
  if (mode == "round_prefer_ceil") return std::floor(x + 0.5);
  require(mode == "round_prefer_floor", "has the unknown nearest_mode " + in_quotes(mode));
  return std::ceil(x - 0.5);
}

double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - a - 3) * distance * distance + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

std::vector<Scaling> scalings_of(const NodeCall& call) {
  const Tensor& x = call.input(0);
  const bool is_old = call.opset < 11;
  const u32 scales_at = is_old ? 1 : 2;
  const std::vector<double> scales = call.has_input(scales_at)
                                         ? call.known(scales_at)
                                         : call.reals("scales", std::vector<double>());
  const Dims sizes = call.list("sizes", 3).value_or(Dims{});
  const std::vector<double> region =
      !is_old && call.has_input(1) ? call.known(1) : std::vector<double>();
  const Dims axes = call.integers("axes", counting(x.rank()));
  require(x.size() != 0 && (sizes.empty() ? scales.size() : sizes.size()) == axes.size(),
          "needs a scale or a size for each axis");

  std::vector<Scaling> all;
  for (u64 i = 0; i < axes.size(); ++i) {
    const u32 axis = axis_in(axes[i], x.rank());
    Scaling& own = all.emplace_back(Scaling{axis, x.shape[axis]});
    own.scale = sizes.empty() ? float(scales[i]) : float(sizes[i]) / float(own.from);
    require(own.scale > 0 && own.scale * float(own.from) <= float(max_run_time_values),
            "has a scale or a size out of range");
    own.to = sizes.empty() ? i64(own.scale * float(own.from)) : sizes[i];
    if (region.size() == 2 * axes.size())
      own.start = float(region[i]), own.end = float(region[axes.size() + i]);
  }
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  if (sizes.empty() || policy == "stretch") return all;
  const auto [least, most] = std::ranges::minmax(all, {}, &Scaling::scale);
  for (Scaling& own : all) {
    own.scale = policy == "not_larger" ? least.scale : most.scale;
    own.to = std::lround(own.scale * float(own.from));
  }
  return all;
}

Tensor interpolate(const NodeCall& call, const Tensor& x, const Scaling& axis,
                   const std::vector<double>& sources, bool is_cubic) {
  const bool smooths = call.integer("antialias", 0) != 0;
  const double squeeze = smooths ? std::min(axis.scale, 1.0F) : 1;
  const auto reach =
      i64(std::min(std::ceil((is_cubic ? 2 : 1) / squeeze), double(max_run_time_values)));
  const bool excludes = call.integer("exclude_outside", 0) != 0;
  const double coefficient = call.real("cubic_coeff_a", -0.75);
  Dims places;
  std::vector<double> weights;
  places.reserve(call.build.claim({axis.to, 2 * reach}));
  for (const double source : sources) {
    for (i64 place = i64(std::floor(source)) - reach + 1, left = 2 * reach; left > 0;
         ++place, --left) {
      const double distance = std::abs(double(place) - source) * squeeze;
      places.push_back(std::clamp<i64>(place, 0, axis.from - 1));
      weights.push_back(excludes && places.back() != place ? 0
                        : is_cubic                         ? cubic_weight(distance, coefficient)
                                                           : std::max(1 - distance, 0.0));
    }
    const double sum = std::accumulate(weights.end() - 2 * reach, weights.end(), 0.0);
    for (double& weight : std::span(weights).last(2 * reach)) weight = sum != 0 ? weight / sum : 0;
  }
  const Tensor neighbours =
      move_axis(take(x, axis.axis, reshape(integer_list(call.build, places), {axis.to, 2 * reach})),
                axis.axis + 1, x.rank());
  Tensor factors = call.build.constant({axis.to, 2 * reach}, weights, x.type);
  for (u32 later = axis.axis + 1; later < x.rank(); ++later) factors = unsqueeze(factors, 1);
  return call.build.reduce(Op::add, neighbours * factors, 1);
}

Tensor resize(const NodeCall& call) {
  Tensor x = call.input(0);
  const bool is_old = call.opset < 11;
  const std::string mode = call.text("mode", "nearest");
  require(mode == "nearest" || mode == "cubic" || mode.ends_with("linear"),
          "has the unknown mode " + in_quotes(mode));
  const std::string transformation =
      is_old ? "asymmetric" : call.text("coordinate_transformation_mode", "half_pixel");
  const bool crops = transformation == "tf_crop_and_resize";
  std::vector<std::optional<Dims>> nearest_places(x.rank());
  Tensor is_inside = call.build.number(1);
  for (const Scaling& axis : scalings_of(call)) {
    if (axis.scale == 1 && axis.to == axis.from && (!crops || (axis.start == 0 && axis.end == 1)))
      continue;
    const std::string rounding = is_old ? (axis.scale < 1 ? "ceil" : "floor")
                                        : call.text("nearest_mode", "round_prefer_floor");
    std::vector<double> sources;
    Dims inside;
    Dims places;
    for (const i64 place : counting(i64(call.build.claim({axis.to})))) {
      const double source = source_of(transformation, axis, float(place));
      require(std::abs(source) < 1e9, "has a region out of range");
      sources.push_back(source);
      inside.push_back(source >= 0 && source <= double(axis.from - 1) ? 1 : 0);
      places.push_back(std::clamp<i64>(i64(nearest(rounding, source)), 0, axis.from - 1));
    }
    if (crops)
      is_inside = is_inside * along_axis(integer_list(call.build, inside), axis.axis, x.rank());
    if (mode == "nearest") {
      nearest_places[axis.axis] = places;
    } else {
      x = interpolate(call, x, axis, sources, mode == "cubic");
    }
  }
  x = take_along_axes(x, nearest_places);
  return crops ? where(is_inside, x, call.real("extrapolation_value", 0)) : x;
}

}  // namespace

void add_resize(Operators& operators) {
  operators["Resize"] = operators["Upsample"] = single(resize);
}

}  // namespace headrace::detail::model
