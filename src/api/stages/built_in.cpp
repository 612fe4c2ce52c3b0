// Lists all built-in stages, and compiles the basic ones for the CPU.
#include "api/stages/built_in.hpp"

#include <headrace/detail/engine/relay_and_rewindow.hpp>
#include <headrace/stages/basic/add.hpp>
#include <headrace/stages/basic/average.hpp>
#include <headrace/stages/basic/histogram.hpp>
#include <headrace/stages/basic/split.hpp>
#include <headrace/stages/cfd.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/signal/baseline.hpp>

#include "backend/compiler_text.hpp"
#include "model/formula/formula_node.hpp"
#include "model/onnx/onnx_node.hpp"

namespace headrace::detail {
namespace {

template <class Counted>
FoundCode histogram_of(const std::string& type) {
  return {lasting(code_of<Histogram<Counted>, void>()),
          {"headrace::Histogram<" + type + ">",
           {{"headrace/stages/basic/histogram.hpp", nullptr}},
           "",
           ""}};
}

FoundCode find_histogram(const Graph::Vertex& /*vertex*/, const Element& element) {
  if (element == headrace::element_of<Peak>()) return histogram_of<Peak>("headrace::Peak");
  if (element == headrace::element_of<Crossing>())
    return histogram_of<Crossing>("headrace::Crossing");
  const std::optional<Dtype> dtype = dtype_of(element);
  if (!dtype) return {};
  return with_any_type(*dtype, [&]<class T>(T /*number*/) -> FoundCode {
    if constexpr (is_float<T> || (is_integer<T> && sizeof(T) < 8))
      return histogram_of<T>(type_name(dtype));
    return {};
  });
}

}  // namespace

NodeType type_with_variants(const std::string& name,
                            FoundCode (*find)(const Graph::Vertex&, const Element&),
                            const Element& usual) {
  const auto find_code = [find](const Graph::Vertex& vertex, const CodeRequest& request) {
    return find(vertex, request.element);
  };
  return {info_of(name, *find({}, usual).code), {}, find_code, {}};
}

NodeType type_by_format(const std::string& name,
                        FoundCode (*find)(const Graph::Vertex&, const Format&)) {
  const auto find_code = [find](const Graph::Vertex& vertex, const CodeRequest& request) {
    return find(vertex, request.inputs.begin()->second);
  };
  return {info_of(name, *find({}, {element_of(Dtype::int16), {{1}}}).code), {}, find_code, {}};
}

bool is_one_continuous_signal(const Graph::Vertex& vertex, const Format& input) {
  if (!selector_settings<Continuous>(vertex).continuous) return false;
  const Shape shape = input.shape.shape();
  if (shape.rows == 1 || shape.columns == 1) return true;
  refuse(vertex.name, "`continuous` takes one signal, but its records are " + input.shape.text() +
                          "; if the rows follow one another, set `shape` to " +
                          number_text(input.size()) + ", or else give each channel its own node");
}

FoundCode find_copy(const Element& element, bool flags_samples) {
  const auto code_for = [&]<class T>(T /*sample*/) {
    return flags_samples ? code_of<FlagSamples, T>() : code_of<Copy, T>();
  };
  return {lasting(with_any_type(dtype_of(element).value(), code_for)),
          {flags_samples ? "headrace::detail::FlagSamples" : "headrace::detail::Copy",
           {{"headrace/detail/engine/relay_and_rewindow.hpp", nullptr}},
           "",
           ""}};
}

std::vector<NodeType> built_in_stages() {
  std::vector<NodeType> all{
      with_use(RecordUse::as_next_node,
               stage_type("add", built_in<Add>("headrace::Add", "headrace/stages/basic/add.hpp"))),
      stage_type("average", built_in<Average, RealOrComplexSamples>(
                                "headrace::Average", "headrace/stages/basic/average.hpp")),
      with_use(RecordUse::trace,
               stage_type("baseline",
                          built_in<SubtractBaseline>("headrace::SubtractBaseline",
                                                     "headrace/stages/signal/baseline.hpp"))),
      with_use(RecordUse::trace,
               stage_type("cfd", built_in<Cfd>("headrace::Cfd", "headrace/stages/cfd.hpp"))),
      convert_type(),
      {model::formula_info(), {}, model::generate_formula, {}},
      type_with_variants("histogram", find_histogram, headrace::element_of<Peak>()),
      {model::onnx_info(), {}, model::generate_onnx, {}},
      peaks_type(),
      {model::select_info(), {}, model::generate_select, {}},
      stage_type("split", built_in<Split>("headrace::Split", "headrace/stages/basic/split.hpp"))};
  for (const auto& family :
       {filter_types(), frame_types(), servo_types(), spectra_types(), spot_types()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

}  // namespace headrace::detail
