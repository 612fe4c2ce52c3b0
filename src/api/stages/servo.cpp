// Compiles the stages of a control loop: `integrator` and `matvec`.
#include <headrace/stages/servo/integrator.hpp>
#include <headrace/stages/servo/matvec.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

FoundCode find_matvec(const Graph::Vertex& /*vertex*/, const Element& element) {
  return code_by_real<Matvec>("headrace::Matvec", "headrace/stages/servo/matvec.hpp", element);
}

}  // namespace

std::vector<NodeType> servo_types() {
  return {stage_type("integrator", built_in<Integrator>("headrace::Integrator",
                                                        "headrace/stages/servo/integrator.hpp")),
          type_with_variants("matvec", find_matvec, element_of(Dtype::float32))};
}

}  // namespace headrace::detail
