// Compiles the stages of a control loop: `matvec` and the controllers.
#include <headrace/stages/servo/integrator.hpp>
#include <headrace/stages/servo/matvec.hpp>
#include <headrace/stages/servo/pid.hpp>
#include <headrace/stages/servo/state_space.hpp>

#include "api/stages/anti_windup.hpp"
#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

FoundCode find_matvec(const Graph::Vertex& vertex, const Element& element) {
  using Precision = MatvecSettings::Precision;
  const char* header = "headrace/stages/servo/matvec.hpp";
  const std::optional<Dtype> dtype = dtype_of(element);
  if (!dtype) return {};
  Precision precision = selector_settings<MatvecSettings>(vertex).precision;
  if (precision == Precision::automatic) {
    const bool is_float32 =
        with_any_type(*dtype, []<class T>(T /*sample*/) { return is_same<Real<T>, float>; });
    precision = is_float32 ? Precision::float32 : Precision::float64;
  }
  if (precision == Precision::float16) {
    return code_in(built_in<Matvec<float, f16>>("headrace::Matvec<float, headrace::f16>", header),
                   element);
  }
  return code_in(precision == Precision::float32
                     ? built_in<Matvec<float>>("headrace::Matvec<float>", header)
                     : built_in<Matvec<double>>("headrace::Matvec<double>", header),
                 element);
}

// Adds what only the host does. Other settings than the matrices change without a wait for it.
struct StateSpaceOnHost : StateSpace {
  void derive(Derive& derive, Shape input) {
    StateSpace::derive(derive, input);
    const u64 matrices = needs_default() ? fingerprint(0, a, b, c, d) : 1;
    if (std::exchange(worked_out_for, matrices) == matrices) return;
    const u32 outputs = output_size(input.size());
    const u32 size = needs_default() ? states * outputs : 1;
    double* gain = derive(default_anti_windup, size);
    const auto all = [](const Array<double>& matrix) {
      return std::span(matrix.data(), matrix.size());
    };
    if (needs_default())
      find_anti_windup({states, input.size(), outputs, all(a), all(b), all(c), all(d)},
                       {gain, size});
  }
};
static_assert(sizeof(StateSpaceOnHost) == sizeof(StateSpace));

}  // namespace

std::vector<NodeType> servo_types() {
  return {stage_type("integrator", built_in<Integrator>("headrace::Integrator",
                                                        "headrace/stages/servo/integrator.hpp")),
          type_with_variants("matvec", find_matvec, element_of(Dtype::float32)),
          stage_type("pid", built_in<Pid>("headrace::Pid", "headrace/stages/servo/pid.hpp")),
          stage_type("state_space",
                     built_in<StateSpaceOnHost>("headrace::StateSpace",
                                                "headrace/stages/servo/state_space.hpp"))};
}

}  // namespace headrace::detail
