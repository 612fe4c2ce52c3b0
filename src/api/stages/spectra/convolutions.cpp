// Compiles `fir` and `correlate`, and has a node with many weights go through the Fourier
// transform.
#include <headrace/stages/signal/correlate.hpp>
#include <headrace/stages/signal/fir.hpp>

#include "api/stages/spectra/nodes.hpp"

namespace headrace::detail {
namespace {

// Reads a node's settings as its stage would, but keeps its one array to itself. A pipe can be read
// only once, so the stage later gets the numbers in place of their file.
template <class Value>
class WeightsReader {
 public:
  WeightsReader(const Graph::Vertex& vertex, const ArrayLoader& load_array)
      : vertex_(vertex), load_array_(load_array), binder_(vertex) {}

  template <class T>
  void operator()(T& member, const Parameter& parameter) {
    binder_(member, parameter);
  }
  void operator()(Array<Value>& /*member*/, const Parameter& parameter) {
    binder_.with_setting(parameter, [&](const headrace::Value& value) {
      const ArraySetting array(vertex_, parameter, value, load_array_);
      name_ = parameter.name;
      files_ = array.files;
      weights_ = array.parsed(headrace::dtype_of<Value>());
    });
  }

  u32 count() const { return u32(weights_.count); }

  FoundCode with_weights(FoundCode found) const {
    if (files_.empty()) return found;
    found.files = files_;
    found.translate = [name = name_, weights = weights_](Graph::Vertex own, bool is_change) {
      if (!is_change) own.settings.insert_or_assign(name, headrace::Value(weights));
      return own.settings;
    };
    return found;
  }

 private:
  const Graph::Vertex& vertex_;
  const ArrayLoader& load_array_;
  Binder binder_;
  std::string name_;
  std::vector<std::string> files_;
  TypedArray weights_;
};

// A point of a transform costs about as much as 64 terms.
template <class Value>
bool gains_by_transforms(Slide slide) {
  return slide.reach() >= 256 &&
         u64{slide.outputs} * slide.reach() > 64 * OverlappingBlocks<Value>(slide).points(1);
}

// `slide_of(stage, count)` is the work of a stage with that many weights.
template <template <class, class> class Stage, class SlideOf>
FoundCode convolution_code(const std::string& type, const char* header, const Graph::Vertex& vertex,
                           const CodeRequest& request, SlideOf slide_of) {
  return code_by_sample(request.element, [&]<class Sample>(Sample /*sample*/) {
    using Value = Computed<Sample>;
    using Direct = Stage<Value, DirectConvolution<Value>>;
    using Transformed =
        Stage<Value, FourierConvolution<Value, fourier::CpuTransform<Real<Sample>>>>;
    Direct settings;
    WeightsReader<Value> reader(vertex, request.load_array);
    settings.parameters(reader);
    const std::string value = type_name(headrace::dtype_of<Value>());
    FoundCode found{lasting(code_of<Direct, Sample>()),
                    {type + "<" + value, {{header, nullptr}}, "", ""}};
    if (reader.count() != 0 && gains_by_transforms<Value>(slide_of(settings, reader.count()))) {
      found.code = lasting(code_of<Transformed, Sample>());
      found.source.type += ", headrace::detail::FourierConvolution<" + value + ", " +
                           fourier::transform_type(vertex.name, OverlappingBlocks<Value>::length,
                                                   headrace::dtype_of<Real<Sample>>()) +
                           ">";
    }
    found.source.type += ">";
    return reader.with_weights(found);
  });
}

FoundCode find_fir(const Graph::Vertex& vertex, const CodeRequest& request) {
  const char* header = "headrace/stages/signal/fir.hpp";
  const Format& input = request.inputs.begin()->second;
  const auto slide_of = [&](const auto& fir, u32 count) {
    return fir.slide_for(u32(input.size()), count);
  };
  return is_one_continuous_signal(vertex, input)
             ? convolution_code<ContinuousFir>("headrace::ContinuousFir", header, vertex, request,
                                               slide_of)
             : convolution_code<Fir>("headrace::Fir", header, vertex, request, slide_of);
}

FoundCode find_correlate(const Graph::Vertex& vertex, const CodeRequest& request) {
  const Shape shape = request.inputs.begin()->second.shape.shape();
  return convolution_code<Correlate>("headrace::Correlate", "headrace/stages/signal/correlate.hpp",
                                     vertex, request, [&](const auto& correlate, u32 count) {
                                       const Slide slide = correlate.slide_for(shape, count);
                                       check_points(vertex, shape.rows, slide.outputs);
                                       return slide;
                                     });
}

}  // namespace

NodeType fir_type() { return {info_of("fir", *code_of<Fir<float>, i16>()), {}, find_fir, {}}; }

NodeType correlate_type() {
  return with_use(
      RecordUse::signals,
      {info_of("correlate", *code_of<Correlate<float>, i16>()), {}, find_correlate, {}});
}

}  // namespace headrace::detail
