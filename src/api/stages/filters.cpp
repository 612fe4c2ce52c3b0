// Compiles the stages that filter, shift and resample a signal.
#include <headrace/stages/signal/decimate.hpp>
#include <headrace/stages/signal/iir.hpp>
#include <headrace/stages/signal/interpolate.hpp>
#include <headrace/stages/signal/mix.hpp>
#include <headrace/stages/signal/trapezoid.hpp>

#include "api/stages/built_in.hpp"

namespace headrace::detail {
namespace {

template <class Stage, class Samples = RealOrComplexSamples>
FoundCode filter_code(const char* type, const char* header, const Format& input) {
  return code_in(built_in<Stage, Samples>(type, header), input.element);
}

FoundCode find_decimate(const Graph::Vertex& vertex, const Format& input) {
  const char* header = "headrace/stages/signal/decimate.hpp";
  const auto settings = selector_settings<DecimateSettings>(vertex);
  // Records that end where groups do need no state, and give results of one length.
  const bool has_state = is_one_continuous_signal(vertex, input) &&
                         (input.varies || input.size() % settings.factor != 0);
  if (settings.method == DecimateSettings::Method::pick) {
    return has_state ? filter_code<ContinuousDecimateByPick>("headrace::ContinuousDecimateByPick",
                                                             header, input)
                     : filter_code<DecimateByPick>("headrace::DecimateByPick", header, input);
  }
  return has_state ? filter_code<ContinuousDecimateByMean>("headrace::ContinuousDecimateByMean",
                                                           header, input)
                   : filter_code<DecimateByMean>("headrace::DecimateByMean", header, input);
}

FoundCode find_iir(const Graph::Vertex& vertex, const Format& input) {
  const char* header = "headrace/stages/signal/iir.hpp";
  const auto form = selector_settings<IirForm>(vertex);
  if (form.along == IirForm::Direction::records)
    return filter_code<IirAlongRecords>("headrace::IirAlongRecords", header, input);
  return form.continuous ? filter_code<ContinuousIir>("headrace::ContinuousIir", header, input)
                         : filter_code<Iir>("headrace::Iir", header, input);
}

FoundCode find_interpolate(const Graph::Vertex& /*vertex*/, const Format& input) {
  return filter_code<Interpolate>("headrace::Interpolate", "headrace/stages/signal/interpolate.hpp",
                                  input);
}

FoundCode find_mix(const Graph::Vertex& vertex, const Format& input) {
  const char* header = "headrace/stages/signal/mix.hpp";
  return selector_settings<Continuous>(vertex).continuous
             ? filter_code<ContinuousMix>("headrace::ContinuousMix", header, input)
             : filter_code<Mix>("headrace::Mix", header, input);
}

FoundCode find_trapezoid(const Graph::Vertex& vertex, const Format& input) {
  const char* header = "headrace/stages/signal/trapezoid.hpp";
  return selector_settings<Continuous>(vertex).continuous
             ? filter_code<ContinuousTrapezoid, UsualSamples>("headrace::ContinuousTrapezoid",
                                                              header, input)
             : filter_code<Trapezoid, UsualSamples>("headrace::Trapezoid", header, input);
}

}  // namespace

std::vector<NodeType> filter_types() {
  return {type_by_format("decimate", find_decimate), type_by_format("iir", find_iir),
          with_use(RecordUse::signals, type_by_format("interpolate", find_interpolate)),
          with_use(RecordUse::signals, type_by_format("mix", find_mix)),
          with_use(RecordUse::signals, type_by_format("trapezoid", find_trapezoid))};
}

}  // namespace headrace::detail
