// The `channelize` stage: a polyphase filter bank. Each frame of as many samples as there are
// channels is added to the frames before it, under the taps, and then transformed.
#pragma once

#include <headrace/stages/common/continuous.hpp>
#include <headrace/stages/spectra/fft.hpp>

namespace headrace {

struct ChannelizeSettings : Continuous {
  static constexpr const char* help =
      "Splits each signal into channels of frequency, with a polyphase filter bank";

  u32 channels = 0;

  template <class Declare>
  void parameters(Declare& declare) {
    declare(channels, {.name = "channels",
                       .help = "How many there are, and the samples that give one value in each",
                       .min = 2,
                       .max = 1U << 20,
                       .fixed = true});
    Continuous::parameters(declare);
  }
};

// `Transform` is an `Fft` of `Input`, which gives complex values.
template <class Input, class Transform>
class Channelize : public ChannelizeSettings {
 public:
  using Real = RealOf<Input>;

  template <class Declare>
  void parameters(Declare& declare) {
    ChannelizeSettings::parameters(declare);
    declare(taps_, {.name = "taps",
                    .help = "The low-pass filter of each channel; by default four for each",
                    .min = -detail::largest,
                    .max = detail::largest,
                    .is_list = true});
  }

  template <class Derive>
  void derive(Derive& derive, Shape input) {
    size_ = input.size();
    transform_.derive(derive, Axes(size_ / channels, channels));
    const u32 count = taps_.size() != 0 ? taps_.size() : 4 * channels;
    double total = 0;
    for (u32 k = 0; k < count && taps_.size() == 0; ++k) total += windowed_sinc(k);
    Real* weights = derive(weights_, round_up(count, channels));
    for (u32 k = 0; k < count; ++k) {
      weights[k - k % channels + (channels - 1 - k % channels)] =
          taps_.size() != 0 ? taps_[k] : Real(windowed_sinc(k) / total);
    }
  }

  HEADRACE_FN Axes output_axes(Axes in) const {
    Axes out = detail::with_columns(in, in.shape().columns / channels);
    out.count += 1;
    return detail::with_columns(out, is_complex<Input> ? channels : channels / 2 + 1);
  }

  u64 operation_count(u32 /*size*/) const {
    return transform_.operation_count(size_) + u64{size_} * (weights_.size() / channels) * 2;
  }
  u64 shared_bytes(u32 /*size*/) const { return transform_.shared_bytes(size_); }
  u64 scratch_bytes(u32 /*size*/) const {
    return Scratch::bytes<Input>(size_) + transform_.scratch_bytes(size_);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Complex<Real>> out, Shape shape,
                       Scratch& scratch, SharedMemory& shared) const {
    filter(team, in.data(), shape, 0, out, scratch, shared);
  }

 protected:
  // How many earlier samples a frame needs.
  HEADRACE_FN u32 history() const { return weights_.size() - channels; }

  // Each row of `samples` has `earlier` ones before those of the record.
  template <class Team, class Sample>
  HEADRACE_FN void filter(Team team, const Sample* samples, Shape record, u32 earlier,
                          Out<Complex<Real>> out, Scratch& scratch, SharedMemory shared) const {
    Input* sums = scratch.take<Input>(record.size());
    const u32 width = transform_.signal_length();
    // A CPU's loop over a frame's samples becomes vector code.
    const u32 abreast = detail::gpu_code ? 1 : width;
    vectorised([=, weights = weights_.data(), count = weights_.size()] {
      for (const u32 item : team.indices(record.size() / abreast)) {
        const u32 place = item * abreast;
        const u32 before = earlier + place % record.columns;
        const Sample* own = samples + place + (place / record.columns + 1) * earlier;
        const Real* weight = weights + place % width;
        if constexpr (detail::gpu_code) {
          Input sum{};
          for (u32 back = 0; back < lesser(count, before + 1); back += width)
            sum += weight[back] * Input(*(own - back));
          sums[place] = sum;
        } else {
          Input* __restrict frame = sums + place;
          for (u64 j = 0; j < abreast; ++j) frame[j] = weight[j] * Input(own[j]);
          for (u64 back = width; back < lesser(count, before + 1); back += width) {
            for (u64 j = 0; j < abreast; ++j) frame[j] += weight[back + j] * Input((own - back)[j]);
          }
        }
      }
    });
    team.sync();
    transform_.transform(team, static_cast<const Input*>(sums), {record.size() / width, width},
                         out.data(), scratch, shared);
  }

 private:
  // In proportion to `scipy.signal.firwin(4 * channels, 1 / channels)`.
  double windowed_sinc(u32 k) const {
    const double last = 4.0 * channels - 1;
    const double angle = M_PI * (k - last / 2) / channels;
    return std::sin(angle) / angle * (0.54 - 0.46 * std::cos(2 * M_PI * k / last));
  }

  Transform transform_;
  Array<Real> taps_;
  Array<Real> weights_;  // the taps, with those for each frame in the order of its samples
  u32 size_ = 0;
};

template <class Input, class Transform>
class ContinuousChannelize : public Channelize<Input, Transform> {
 public:
  using Base = Channelize<Input, Transform>;

  template <class Derive>
  void derive(Derive& derive, Shape input) {
    Base::derive(derive, input);
    shape_ = input;
  }

  HEADRACE_FN u32 kept_size(u32 /*size*/) const { return shape_.rows * this->history(); }
  // No sample is wider than an `Input`.
  u64 scratch_bytes(u32 size) const {
    return detail::History<Input>::scratch_bytes(shape_, this->history()) +
           Base::scratch_bytes(size);
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Complex<RealOf<Input>>> out, Shape shape,
                       Kept<Sample> kept, detail::StreamState& stream, Scratch& scratch,
                       SharedMemory& shared) const {
    const auto signal =
        detail::History<Sample>::join(team, in, shape, this->history(), kept, stream, scratch);
    out.flag(signal.stream.flags());
    this->filter(team, signal.samples, shape, this->history(), out, scratch, shared);
  }

 private:
  Shape shape_;
};

}  // namespace headrace
