// Walks a model's nodes in order, and calls each one's operator.
#include "model/onnx/import.hpp"

namespace headrace::detail::model {

OnnxModel read_onnx(std::string_view, const std::string&) { throw ModelError("unwritten"); }
Program import_onnx(const OnnxModel&, const std::vector<Dims>&, const std::vector<std::string>&) {
  throw ModelError("unwritten");
}

}  // namespace headrace::detail::model
