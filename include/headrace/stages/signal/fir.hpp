// The `fir` stage: a finite impulse response filter.
#pragma once

#include <headrace/stage.hpp>
#include <headrace/stages/common/filter_tile.hpp>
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

  HEADRACE_FN u64 operation_count(u32 size) const {
    return u64{output_size(size)} * lesser(taps.size(), size);
  }
  HEADRACE_FN static u64 shared_bytes(u32 size) { return Tile::shared_bytes(size); }

  template <class Team, class Sample>
  HEADRACE_FN void run(Team team, In<Sample> in, Out<Real> out, SharedMemory& shared) const {
    const auto add_terms = [in, warp = team.warp(), weights = taps.data(),
                            reach = lesser(taps.size(), in.size()),
                            skipped = in.size() - out.size()](Tile& tile, u32 /*row*/, u32 first) {
      tile.template add<false>(warp, weights, reach, in.data(), in.size(), i32(skipped + first));
    };
    Tile::fill(team, out.data(), {1, out.size()}, shared, add_terms);
  }

 private:
  using Tile = detail::FilterTile<Real>;
};

}  // namespace headrace
