// Compiles the stages that measure spots: `centroid`, `flux`, `slopes` and `spots`.
#include <headrace/stages/frames/centroid.hpp>
#include <headrace/stages/frames/flux.hpp>
#include <headrace/stages/frames/slopes.hpp>
#include <headrace/stages/frames/spots.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

constexpr const char* centroid_header = "headrace/stages/frames/centroid.hpp";

CompiledStage window_centroids() {
  return built_in<WindowCentroids>("headrace::WindowCentroids", centroid_header);
}

FoundCode find_centroid(const Graph::Vertex& vertex, const CodeRequest& request) {
  return code_in(vertex.settings.contains("windows")
                     ? window_centroids()
                     : built_in<BandMoments>("headrace::BandMoments", centroid_header),
                 request.element);
}

// Without `windows`, the first stage gives the moments of bands of the frame, and a second adds
// those up.
std::optional<FollowUpStage> sum_bands(const Graph::Vertex& vertex, Shape frame) {
  if (vertex.settings.contains("windows")) return std::nullopt;
  return FollowUpStage{
      "total",
      code_in(built_in<FrameCentroid>("headrace::FrameCentroid", centroid_header), {}),
      {{"rows", frame.rows}, {"columns", frame.columns}}};
}

}  // namespace

std::vector<NodeType> spot_types() {
  NodeType centroid = stage_type("centroid", window_centroids());
  centroid.find_code = find_centroid;
  centroid.find_follow_up = sum_bands;
  return {
      centroid,
      stage_type("flux", built_in<Flux>("headrace::Flux", "headrace/stages/frames/flux.hpp")),
      stage_type("slopes",
                 built_in<Slopes>("headrace::Slopes", "headrace/stages/frames/slopes.hpp")),
      stage_type("spots", built_in<Spots>("headrace::Spots", "headrace/stages/frames/spots.hpp"))};
}

}  // namespace headrace::detail
