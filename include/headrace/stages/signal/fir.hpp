// The `fir` stage: a finite impulse response filter.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/spectra/fourier_convolution.hpp>

namespace headrace {

// `Value` is the type of the taps, the arithmetic and the output. See convolution.hpp for `Method`.
template <class Value, class Method>
struct FirSettings : Continuous {
  static constexpr const char* help = "Filters with a finite impulse response";

  enum class Edges : u8 { zero, valid };

  Array<Value> taps;
  Edges edges = Edges::zero;

  template <class Declare>
  void parameters(Declare& declare) {
    using detail::largest;
    declare(taps, {.name = "taps",
                   .help = "The impulse response, newest sample first",
                   .min = -largest,
                   .max = largest,
                   .is_list = true});
    declare(edges, {.name = "edges",
                    .help = "Take zeros before the record, or give only outputs that need none",
                    .choices = "zero|valid",
                    .fixed = true});
    Continuous::parameters(declare);
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (taps.size() == 0) return "needs `taps`; give a list of numbers or a .npy file";
    if (continuous && edges == Edges::valid)
      return "`edges` is for records that are filtered apart; leave it out with `continuous`";
    if (output_size(size) > 0) return nullptr;
    return "has more `taps` than a record has samples; give its connection a longer `window`";
  }

  template <class Derive>
  void derive(Derive& derive, Shape /*input*/) {
    method.derive(derive, taps);
  }

  // Over the record, and with `continuous` the samples before it.
  HEADRACE_FN detail::Slide slide_for(u32 size, u32 tap_count) const {
    const u32 joined = continuous ? size + tap_count - 1 : size;
    const u32 outputs = edges == Edges::zero ? size : size - lesser(size, tap_count - 1);
    return {{1, joined}, tap_count, joined - outputs, outputs};
  }
  HEADRACE_FN detail::Slide slide_for(u32 size) const { return slide_for(size, taps.size()); }

  HEADRACE_FN u32 output_size(u32 size) const { return slide_for(size).outputs; }
  u64 operation_count(u32 size) const { return method.operation_count(slide_for(size)); }
  u64 shared_bytes(u32 size) const { return method.shared_bytes(slide_for(size)); }
  u64 scratch_bytes(u32 size) const { return method.scratch_bytes(slide_for(size)); }

  Method method;
};

template <class Value, class Method = detail::DirectConvolution<Value>>
struct Fir : FirSettings<Value, Method> {
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Value> out, Scratch& scratch,
                       SharedMemory& shared) const {
    this->method.run(team, in.data(), this->taps, this->slide_for(in.size()), out.data(), scratch,
                     shared);
  }
};

template <class Value, class Method = detail::DirectConvolution<Value>>
struct ContinuousFir : FirSettings<Value, Method> {
  HEADRACE_FN u32 kept_size(u32 /*size*/) const { return this->taps.size() - 1; }
  // No sample is wider than a `Value`.
  u64 scratch_bytes(u32 size) const {
    return detail::History<Value>::scratch_bytes({1, size}, kept_size(size)) +
           FirSettings<Value, Method>::scratch_bytes(size);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Value> out, Kept<Sample> kept,
                       detail::StreamState& stream, Scratch& scratch, SharedMemory& shared) const {
    const auto signal =
        detail::History<Sample>::join(team, in, {1, in.size()}, kept.size(), kept, stream, scratch);
    out.flag(signal.stream.flags());
    this->method.run(team, signal.samples, this->taps, this->slide_for(in.size()), out.data(),
                     scratch, shared);
  }
};

}  // namespace headrace
