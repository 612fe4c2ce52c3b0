// Convolves each row of a record with many weights, by overlap-save.
//
// The transforms have one length whatever the weights' count, so a running stage takes any count.
// Weights that fill more than half a transform are cut into pieces, and a block of outputs then
// adds up the products of as many earlier blocks. A real row's two halves go through the transforms
// together, as the parts of one complex signal.
#pragma once

#include <headrace/stages/common/convolution.hpp>
#include <headrace/stages/spectra/transform.hpp>

namespace headrace::detail {

// How the rows are cut.
template <class Value>
struct OverlappingBlocks {
  // The longest that a GPU transforms in one tile.
  static constexpr u32 length = sizeof(RealOf<Value>) == 4 ? 4096 : 2048;

  HEADRACE_FN static u32 pieces_of(u32 weights) { return divide_up(weights, length / 2); }

  HEADRACE_FN explicit OverlappingBlocks(Slide slide)
      : pieces(pieces_of(slide.weights)),
        hop(pieces == 1 ? length + 1 - slide.weights : length / 2),
        span(is_complex<Value> ? slide.outputs : divide_up(slide.outputs, 2U)),
        count(divide_up(span, hop)),
        earlier(lesser(pieces - 1, divide_up(slide.first + (is_complex<Value> ? 0 : span), hop))) {}

  HEADRACE_FN u64 points(u32 rows) const { return u64{rows} * (2 * count + earlier) * length; }

  u32 pieces;
  u32 hop;      // the outputs of each block
  u32 span;     // the outputs of the complex signal
  u32 count;    // of blocks with outputs, in each row
  u32 earlier;  // blocks that only later pieces need
};

// It has the calls of `DirectConvolution`. `Transform` is of transform.hpp, for the blocks' length.
template <class Value, class Transform>
class FourierConvolution {
 public:
  using Blocks = OverlappingBlocks<Value>;

  template <class Derive>
  void derive(Derive& derive, const Array<Value>& weights) {
    transform_.derive(derive, length, fourier::Lie::along, 1);
    const u32 pieces = Blocks::pieces_of(weights.size());
    Bin* bins = derive(spectra_, pieces * length);
    for (u32 k = 0; k < weights.size(); ++k)
      bins[k / (length / 2) * length + k % (length / 2)] = Bin(weights[k]) / Real(length);
    for (u32 piece = 0; piece < pieces; ++piece) Transform::in_place(bins + piece * length, length);
  }

  u64 operation_count(Slide slide) const {
    const Blocks blocks(slide);
    return blocks.points(slide.samples.rows) * (32 + 2 * blocks.pieces);
  }
  u64 scratch_bytes(Slide slide) const {
    const u32 most = most_blocks(slide);
    return Scratch::bytes<Bin>(u64{most} * length) + transform_.scratch_bytes(most);
  }
  u64 shared_bytes(Slide slide) const { return transform_.shared_bytes(most_blocks(slide)); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, const Sample* samples, const Array<Value>& /*weights*/,
                       Slide slide, Value* out, Scratch& scratch, SharedMemory& shared) const {
    const Blocks blocks(slide);
    const u32 count = slide.samples.rows * (blocks.earlier + blocks.count);
    if (blocks.count == 0) return;
    Bin* bins = scratch.take<Bin>(u64{count} * length);
    Scratch rest = scratch;
    transform_.template run<fourier::Lie::along>(
        team, {count, length, length}, SampleBlocks<Sample>{samples, slide, blocks},
        fourier::StoredRows<Real>{bins, length}, rest, shared);
    team.sync();
    transform_.template run<fourier::Lie::along>(
        team, {slide.samples.rows * blocks.count, length, length},
        Products{bins, spectra_.data(), blocks}, Outputs{out, slide.outputs, blocks}, scratch,
        shared);
  }

 private:
  using Real = RealOf<Value>;
  using Bin = Complex<Real>;
  using Index = fourier::Index;

  static constexpr u32 length = Blocks::length;

  // For any count of weights.
  static u32 most_blocks(Slide slide) {
    const u32 reached = greater(slide.samples.columns, slide.first + slide.outputs);
    return slide.samples.rows * ((reached + 1) / (length / 2) + 2);
  }

  template <class Sample>
  struct SampleBlocks {
    HEADRACE_FN Bin operator()(u32 block, Index i) const {
      const u32 each = blocks.earlier + blocks.count;
      const u32 columns = slide.samples.columns;
      const Sample* row = samples + block / each * columns;
      // A place before the row's start wraps around, and so is past its end.
      const u32 place =
          slide.first + (block % each + 1 - blocks.earlier) * blocks.hop - length + u32(i);
      const auto at = [=](u32 column) { return column < columns ? Value(row[column]) : Value{}; };
      if constexpr (is_complex<Value>) {
        return at(place);
      } else {
        return {at(place), at(place + blocks.span)};
      }
    }

    const Sample* samples;
    Slide slide;
    Blocks blocks;
  };

  // Their conjugates, so that a forward transform gives the outputs' conjugates.
  struct Products {
    HEADRACE_FN Bin operator()(u32 block, Index k) const {
      const u32 before = blocks.earlier + block % blocks.count;
      const Bin* own = bins + u64{block + (block / blocks.count + 1) * blocks.earlier} * length + k;
      Bin sum = fourier::times(*own, spectra[k]);
      HEADRACE_ROLLED
      for (u32 piece = 1; piece < lesser(blocks.pieces, before + 1); ++piece)
        sum += fourier::times(*(own - piece * length), spectra[piece * length + k]);
      return conj(sum);
    }

    const Bin* bins;
    const Bin* spectra;
    Blocks blocks;
  };

  struct Outputs {
    HEADRACE_FN void operator()(u32 block, Index i, Bin z) const {
      const u32 column = (block % blocks.count + 1) * blocks.hop - length + u32(i);
      if (i + blocks.hop < length || column >= blocks.span) return;
      Value* row = out + block / blocks.count * columns;
      if constexpr (is_complex<Value>) {
        row[column] = conj(z);
      } else {
        row[column] = z.re;
        if (column + blocks.span < columns) row[column + blocks.span] = -z.im;
      }
    }

    Value* out;
    u32 columns;
    Blocks blocks;
  };

  Transform transform_;
  Array<Bin> spectra_;  // of each piece, divided by the length
};

}  // namespace headrace::detail
