// Compiles the stages that work on a frame's pixels.
#include <headrace/stages/basic/threshold.hpp>
#include <headrace/stages/frames/bad_pixels.hpp>
#include <headrace/stages/frames/binning.hpp>
#include <headrace/stages/frames/convolve.hpp>
#include <headrace/stages/frames/correct.hpp>
#include <headrace/stages/frames/roi.hpp>
#include <headrace/stages/frames/unpack.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

FoundCode find_convolve(const Graph::Vertex& /*vertex*/, const Element& element) {
  return code_by_real<Convolve>("headrace::Convolve", "headrace/stages/frames/convolve.hpp",
                                element);
}

// Has its own error, since the usual advice for a wrong type, to convert it, would spoil the packed
// bytes.
FoundCode find_unpack(const Graph::Vertex& vertex, const Element& element) {
  if (dtype_of(element) != Dtype::uint8) {
    refuse(vertex.name,
           "takes bytes, but gets " + text_of(element) + "; set the source's `dtype` to uint8");
  }
  return code_in(built_in<Unpack>("headrace::Unpack", "headrace/stages/frames/unpack.hpp"),
                 element);
}

}  // namespace

std::vector<NodeType> frame_types() {
  return {stage_type("bad_pixels", built_in<BadPixels>("headrace::BadPixels",
                                                       "headrace/stages/frames/bad_pixels.hpp")),
          stage_type("binning",
                     built_in<Binning>("headrace::Binning", "headrace/stages/frames/binning.hpp")),
          type_with_variants("convolve", find_convolve, element_of(Dtype::uint16)),
          stage_type("correct",
                     built_in<Correct>("headrace::Correct", "headrace/stages/frames/correct.hpp")),
          stage_type("roi", built_in<Roi>("headrace::Roi", "headrace/stages/frames/roi.hpp")),
          stage_type("threshold", built_in<Threshold>("headrace::Threshold",
                                                      "headrace/stages/basic/threshold.hpp")),
          type_with_variants("unpack", find_unpack, element_of(Dtype::uint8))};
}

}  // namespace headrace::detail
