// Lists the nodes that are built on the Fourier transform.
#include "api/stages/spectra/nodes.hpp"

namespace headrace::detail {

void check_points(const Graph::Vertex& vertex, u64 signals, u64 length) {
  if (signals * length <= max_samples) return;
  refuse(vertex.name, "would transform " + counted(signals, "signal") + " of " +
                          number_text(length) + " points, past the limit of " +
                          number_text(max_samples) + " in all; give it smaller records");
}

NodeType spectral_type(const std::string& name, const StageCode& usual,
                       FoundCode (*find)(const Graph::Vertex&, const Format&)) {
  const auto find_code = [find](const Graph::Vertex& vertex, const CodeRequest& request) {
    const Format& input = request.inputs.begin()->second;
    check_points(vertex, 1, input.size());
    return find(vertex, input);
  };
  return with_use(RecordUse::signals, {info_of(name, usual), {}, find_code, {}});
}

std::vector<NodeType> spectra_types() {
  return {channelize_type(), correlate_type(), fft_type(), fir_type(), taper_type()};
}

}  // namespace headrace::detail
