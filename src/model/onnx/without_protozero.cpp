// Stands in for the reader of ONNX files, in a build without protozero.
#include "model/onnx/graph.hpp"

namespace headrace::detail::model {

OnnxModel read_onnx(std::string_view /*bytes*/, const std::string& /*folder*/) {
  throw ModelError(
      "cannot be read by this build; install libprotozero-dev, and build or pip install Headrace "
      "again");
}

}  // namespace headrace::detail::model
