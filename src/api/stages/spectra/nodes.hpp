// The types of node that are built on the Fourier transform, and what their files share.
#pragma once

#include <headrace/stages/common/numbers.hpp>

#include "api/stages/built_in.hpp"
#include "api/stages/spectra/cpu_transform.hpp"
#include "backend/compiler_text.hpp"

namespace headrace::detail {

// Returns `find(Sample{})`, or no code if no spectral stage takes such elements.
template <class Find>
FoundCode code_by_sample(const Element& element, Find find) {
  const std::optional<Dtype> dtype = dtype_of(element);
  if (!dtype) return {};
  return with_any_type(*dtype, [&]<class Sample>(Sample sample) -> FoundCode {
    if constexpr (is_same<Sample, f16> || (is_integer<Sample> && sizeof(Sample) == 8)) {
      return {};
    } else {
      return find(sample);
    }
  });
}

// Refuses records of which the transforms would not fit in memory.
void check_points(const Graph::Vertex& vertex, u64 signals, u64 length);

// A type of node with one input, whose stage `find` picks. `usual` describes it for the help.
NodeType spectral_type(const std::string& name, const StageCode& usual,
                       FoundCode (*find)(const Graph::Vertex&, const Format&));

NodeType channelize_type();
NodeType correlate_type();
NodeType fft_type();
NodeType fir_type();
NodeType taper_type();

}  // namespace headrace::detail
