// Convolves each row of a record with some weights, term by term. `fir` and `correlate` are
// templates over this class, and get `FourierConvolution` in its place for many weights.
#pragma once

#include <headrace/stages/common/computed.hpp>
#include <headrace/stages/common/filter_tile.hpp>

namespace headrace::detail {

// Output i of a row is the sum of `weights[k] * row[first + i - k]`, with zeros outside the row.
struct Slide {
  // How many weights ever meet a sample.
  HEADRACE_FN u32 reach() const { return lesser(weights, first + outputs); }

  Shape samples;
  u32 weights;
  u32 first;
  u32 outputs;
};

// `Value` is the type of the weights, the arithmetic and the outputs.
template <class Value>
class DirectConvolution {
 public:
  // Real weights take half the work on complex samples.
  template <class Derive>
  void derive([[maybe_unused]] Derive& derive, [[maybe_unused]] const Array<Value>& weights) {
    if constexpr (is_complex<Value>) {
      RealOf<Value>* parts = derive(real_parts_, weights.size());
      has_complex_weights_ = false;
      for (u32 k = 0; k < weights.size(); ++k) {
        parts[k] = weights[k].re;
        has_complex_weights_ |= weights[k].im != 0;
      }
    }
  }

  u64 operation_count(Slide slide) const {
    return u64{slide.samples.rows} * slide.outputs * slide.reach() * parts_in<Value> *
           (has_complex_weights_ ? 2 : 1);
  }
  static u64 scratch_bytes(Slide /*slide*/) { return 0; }
  static u64 shared_bytes(Slide slide) {
    return Tile::shared_bytes(u64{slide.samples.rows} *
                              greater(slide.samples.columns, slide.outputs));
  }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, const Sample* samples, const Array<Value>& weights, Slide slide,
                       Value* out, Scratch& /*scratch*/, SharedMemory& shared) const {
    if constexpr (is_complex<Value>) {
      if (!has_complex_weights_)
        return convolve(team, samples, real_parts_.data(), slide, out, shared);
    }
    convolve(team, samples, weights.data(), slide, out, shared);
  }

 private:
  using Tile = FilterTile<Value>;

  template <class Team, class Sample, class Weight>
  HEADRACE_FN static void convolve(Team team, const Sample* samples, const Weight* weights,
                                   Slide slide, Value* out, SharedMemory& shared) {
    const Shape outputs{slide.samples.rows, slide.outputs};
    const u32 length = slide.samples.columns;
    if (outputs.rows == 1 || outputs.columns >= 64) {
      return Tile::fill(
          team, out, outputs, shared, [=, warp = team.warp()](Tile& tile, u32 row, u32 column) {
            tile.template add<false>(warp, weights, slide.reach(), samples + row * length, length,
                                     i32(slide.first + column));
          });
    }
    for (const u32 i : team.indices(outputs.size())) {
      const Sample* row = samples + i / outputs.columns * length;
      const u32 newest = slide.first + i % outputs.columns;
      Value sum{};
      for (u32 k = newest - lesser(newest, length - 1); k < lesser(slide.weights, newest + 1); ++k)
        sum += weights[k] * Value(row[newest - k]);
      out[i] = sum;
    }
  }

  Array<RealOf<Value>> real_parts_;
  bool has_complex_weights_ = false;
};

}  // namespace headrace::detail
