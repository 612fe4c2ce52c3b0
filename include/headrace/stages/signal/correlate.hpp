// The `correlate` stage: a matched filter.
#pragma once

#include <headrace/stages/common/signal_rows.hpp>
#include <headrace/stages/spectra/fourier_convolution.hpp>

namespace headrace {

// `Value` and `Method` are as for `Fir`.
template <class Value, class Method = detail::DirectConvolution<Value>>
struct Correlate {
  static constexpr const char* help =
      "Slides a template along each signal, as scipy.signal.correlate does";

  enum class Mode : u8 { full, same, valid };

  Array<Value> pattern;
  Mode mode = Mode::full;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(pattern, {.name = "template",
                      .help = "The shape to look for, oldest sample first",
                      .min = -largest,
                      .max = largest,
                      .is_list = true});
    declare(mode, {.name = "mode",
                   .help = "Give every overlap, the middle ones, or only whole ones",
                   .choices = "full|same|valid",
                   .fixed = true});
  }

  HEADRACE_FN const char* check(Shape in) const {
    if (pattern.size() == 0) return "needs a `template`; give a list of numbers or a .npy file";
    if (mode != Mode::valid || pattern.size() <= in.columns) return nullptr;
    return "its `template` is longer than a signal; give its connection a longer `window`, or set "
           "`mode` to full";
  }

  template <class Derive>
  void derive(Derive& derive, Shape input) {
    shape = input;
    Value* reversed = derive(weights, pattern.size());
    for (u32 k = 0; k < pattern.size(); ++k) {
      reversed[k] = pattern[pattern.size() - 1 - k];
      if constexpr (is_complex<Value>) reversed[k] = conj(reversed[k]);
    }
    method.derive(derive, weights);
  }

  HEADRACE_FN detail::Slide slide_for(Shape in, u32 length) const {
    const u32 overhang = length - 1;
    if (mode == Mode::full) return {in, length, 0, in.columns + overhang};
    if (mode == Mode::same) return {in, length, overhang / 2, in.columns};
    return {in, length, overhang, in.columns - lesser(in.columns, overhang)};
  }
  HEADRACE_FN detail::Slide slide_for(Shape in) const { return slide_for(in, pattern.size()); }

  HEADRACE_FN Axes output_axes(Axes in) const {
    return detail::with_columns(in, slide_for(in.shape()).outputs);
  }

  u64 operation_count(u32 /*size*/) const { return method.operation_count(slide_for(shape)); }
  u64 shared_bytes(u32 /*size*/) const { return method.shared_bytes(slide_for(shape)); }
  u64 scratch_bytes(u32 /*size*/) const { return method.scratch_bytes(slide_for(shape)); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Value> out, Shape input, Scratch& scratch,
                       SharedMemory& shared) const {
    method.run(team, in.data(), weights, slide_for(input), out.data(), scratch, shared);
  }

  Method method;
  Array<Value> weights;
  Shape shape;
};

}  // namespace headrace
