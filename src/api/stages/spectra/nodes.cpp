// The nodes that are built on the Fourier transform.
#include "api/stages/built_in.hpp"

namespace headrace::detail {

std::vector<NodeType> spectra_types() { return {}; }

}  // namespace headrace::detail
