// Compiles `fft` and `channelize` for the CPU, and names those for a node's own lengths for the
// GPU.
#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/spectra/channelize.hpp>
#include <headrace/stages/spectra/fft.hpp>

#include "api/stages/spectra/nodes.hpp"
#include "base/typed_array.hpp"

namespace headrace::detail {
namespace {

template <template <class, class, class, class, u32> class Stage, class Sample, class Result>
using OnCpu = Stage<Computed<Sample>, Result, fourier::CpuTransform<Real<Sample>>,
                    fourier::CpuTransform<Real<Sample>>, FftForm::any>;

template <class Sample, class Result>
const StageCode* fft_code(bool has_several) {
  return has_several ? code_of<OnCpu<FftOfEach, Sample, Result>, Sample>()
                     : code_of<OnCpu<Fft, Sample, Result>, Sample>();
}

template <class Sample>
const StageCode* channelize_code(bool is_continuous) {
  using Transform = OnCpu<Fft, Sample, Complex<Real<Sample>>>;
  return is_continuous ? code_of<ContinuousChannelize<Computed<Sample>, Transform>, Sample>()
                       : code_of<Channelize<Computed<Sample>, Transform>, Sample>();
}

bool gives_complex(const FftSettings& settings) {
  return settings.output == FftSettings::Output::complex && !settings.gives_reals();
}

// The template arguments of the GPU's `Fft`, for values of the type `input`.
std::string fft_arguments(const std::string& node, const FftSettings& settings, Dtype input,
                          Axes axes) {
  const Dtype real = part_type(input);
  const Dtype complex = real == Dtype::float32 ? Dtype::complex64 : Dtype::complex128;
  const Shape lengths = settings.transforms_for(input == real, axes);
  return "<" +
         joined({type_name(input), type_name(gives_complex(settings) ? complex : real),
                 fourier::transform_type(node, lengths.columns, real),
                 fourier::transform_type(node, lengths.rows, real),
                 number_text(settings.form_for(input == real, axes.shape().columns))},
                ", ") +
         ">";
}

void check_fft(const Graph::Vertex& vertex, const FftSettings& settings, const Format& input) {
  if (settings.axes > input.shape.extents.size()) {
    refuse(vertex.name, "has `axes` 2, but gets " + input.text() +
                            "; set the source's `shape` to ROWSxCOLUMNS, or leave out `axes`");
  }
  if (settings.gives_reals() && settings.output != FftSettings::Output::complex) {
    refuse(vertex.name,
           "gives reals, since it is `inverse` with a `length`; leave out `output`, or `length`");
  }
  const Shape shape = input.shape.shape();
  check_points(vertex, shape.rows, settings.points(shape.columns));
}

FoundCode find_fft(const Graph::Vertex& vertex, const Format& input) {
  const auto settings = selector_settings<FftSettings>(vertex);
  check_fft(vertex, settings, input);
  const RecordShape shape = input.shape.shape();
  const bool has_several = shape.rows > settings.transforms_for(false, shape.axes).rows;
  return code_by_sample(input.element, [&]<class Sample>(Sample /*sample*/) -> FoundCode {
    const std::string type =
        (has_several ? "headrace::FftOfEach" : "headrace::Fft") +
        fft_arguments(vertex.name, settings, headrace::dtype_of<Computed<Sample>>(), shape.axes);
    return {lasting(gives_complex(settings) ? fft_code<Sample, Complex<Real<Sample>>>(has_several)
                                            : fft_code<Sample, Real<Sample>>(has_several)),
            {type, {{"headrace/stages/spectra/fft.hpp", nullptr}}, "", ""}};
  });
}

void check_channelize(const Graph::Vertex& vertex, const ChannelizeSettings& settings,
                      const Format& input) {
  const u32 columns = input.shape.shape().columns;
  if (settings.channels == 0) refuse(vertex.name, "needs `channels`; give how many there are");
  if (columns % settings.channels != 0) {
    refuse(vertex.name, "has " + number_text(settings.channels) +
                            " `channels`, which do not divide a signal of " +
                            counted(columns, "sample") + "; give its connection a `window` of " +
                            number_text(round_up(columns, settings.channels)));
  }
  if (input.shape.extents.size() >= Axes::most) {
    refuse(vertex.name, "adds an axis, but gets " + input.text() + "; give it at most three");
  }
}

FoundCode find_channelize(const Graph::Vertex& vertex, const Format& input) {
  const auto settings = selector_settings<ChannelizeSettings>(vertex);
  return code_by_sample(input.element, [&]<class Sample>(Sample /*sample*/) -> FoundCode {
    check_channelize(vertex, settings, input);
    const Dtype value = headrace::dtype_of<Computed<Sample>>();
    const std::string type =
        (settings.continuous ? "headrace::ContinuousChannelize<" : "headrace::Channelize<") +
        type_name(value) + ", headrace::Fft" +
        fft_arguments(vertex.name, {}, value, Axes(settings.channels)) + ">";
    return {lasting(channelize_code<Sample>(settings.continuous)),
            {type, {{"headrace/stages/spectra/channelize.hpp", nullptr}}, "", ""}};
  });
}

}  // namespace

NodeType fft_type() { return spectral_type("fft", *fft_code<float, c64>(false), find_fft); }

NodeType channelize_type() {
  return spectral_type("channelize", *channelize_code<float>(false), find_channelize);
}

}  // namespace headrace::detail
