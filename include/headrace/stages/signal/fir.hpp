// The `fir` stage: a finite impulse response filter.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/numbers.hpp>

namespace headrace {

// `Real` is the type of the taps, the arithmetic and the output.
template <class Real>
struct Fir {
  static constexpr const char* help = "Filters each record with a finite impulse response";

  enum class Edges : u8 { zero, valid };

  Array<Real> taps;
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
  }

  HEADRACE_FN const char* check(u32 size) const {
    if (taps.size() == 0) return "needs `taps`; give a list of numbers or a .npy file";
    if (output_size(size) > 0) return nullptr;
    return "has more `taps` than a record has samples; give its connection a longer `window`";
  }

  HEADRACE_FN u32 output_size(u32 size) const {
    return edges == Edges::zero ? size : size - lesser(size, taps.size() - 1);
  }

  // Leaves room for any number of taps to be set while running.
  HEADRACE_FN u64 scratch_bytes(u32 size) const {
    return Scratch::bytes<Real>(2 * u64{size} + widest_tile);
  }

  // Each sample is converted once, into a copy with zeros at both ends, so that the filter's loop
  // has no edge to test for.
  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, Scratch& scratch) const {
    if (out.size() == 0) return;
    const u32 reach = lesser(taps.size(), in.size());
    const u32 before = edges == Edges::zero ? reach - 1 : 0;
    Real* padded = scratch.take<Real>(before + in.size() + tile);
    for (const u32 i : team.indices(before)) padded[i] = 0;
    for (const u32 i : team.indices(tile)) padded[before + in.size() + i] = 0;
    vectorised([team, in, copy = padded + before] {
      for (const u32 i : team.indices(in.size())) copy[i] = Real(in[i]);
    });
    team.sync();
    convolve(team, padded + reach - 1, reach, out);
  }

 private:
  // The outputs that a warp sums at once: four to each thread of a warp, or as many as keep a
  // CPU's adders busy.
  static constexpr u32 widest_tile = 128;
  static constexpr u32 tile = detail::gpu_code ? widest_tile : 256 / sizeof(Real);

  // Every output adds its terms in the order of the taps, so its bits do not depend on the team or
  // on where a window begins.
  template <class Team>
  HEADRACE_FN void convolve(Team team, const Real* samples, u32 reach, Out<Real> out) const {
    using WarpTeam = decltype(team.warp());
    vectorised([team, samples, reach, weights = taps.data(), to = out.data(), size = out.size()] {
      constexpr u32 each = tile / WarpTeam::size();
      for (const u32 t : team.warp_indices(divide_up(size, tile))) {
        const u32 first = t * tile + WarpTeam::rank();
        Real sums[each] = {};
        for (u32 k = 0; k < reach; ++k) {
          const Real* from = samples + first - k;
          HEADRACE_UNROLL
          for (u32 j = 0; j < each; ++j) sums[j] += weights[k] * from[j * WarpTeam::size()];
        }
        // The first test is the same for all of a tile, so a CPU stores whole ones as vectors.
        const bool whole = (t + 1) * tile <= size;
        HEADRACE_UNROLL
        for (u32 j = 0; j < each; ++j) {
          const u64 i = u64{first} + j * WarpTeam::size();
          if (whole || i < size) to[i] = sums[j];
        }
      }
    });
  }
};

}  // namespace headrace
